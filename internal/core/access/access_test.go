package access_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestARoleMayDoWhatThoseBelowItMay(t *testing.T) {
	t.Parallel()
	for role, want := range map[access.Role][]string{
		0:               nil,
		access.Viewer:   {"viewer"},
		access.Operator: {"viewer", "operator"},
		access.Admin:    {"viewer", "operator", "admin"},
	} {
		var allowed []string
		for _, needed := range []access.Role{access.Viewer, access.Operator, access.Admin} {
			if err := (access.Actor{Name: "mei", Role: role}).Require(needed); err == nil {
				allowed = append(allowed, needed.String())
			} else {
				assert.Equal(t, fault.Forbidden, fault.KindOf(err))
				require.EqualError(t, err, "this needs the "+needed.String()+" role, and mei has the "+role.String()+" role")
			}
		}
		assert.Equal(t, want, allowed)
	}
}

func TestAnAuditEntrySharesItsTransactionsFate(t *testing.T) {
	t.Parallel()
	db, actor := testbed.DB(t), access.Actor{Name: "o'neil", Role: access.Admin}
	tx, err := db.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	require.NoError(t, actor.Audit(t.Context(), tx, "undone", "a"))
	require.NoError(t, tx.Rollback())

	require.NoError(t, actor.Audit(t.Context(), db, "done", "why?"))
	require.NoError(t, actor.Audit(t.Context(), db, "imported", "\xb9\xa4\x00.zip"), "a file's name need not be UTF-8")
	assert.Equal(t, []string{"o'neil done why?", "o'neil imported \ufffd\ufffd.zip"},
		testbed.Value[[]string](t, db, `select concat_ws(' ', actor, action, target) from sluice.audit_log order by id`))
}
