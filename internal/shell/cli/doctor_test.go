package cli_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/core/doctor"
	"github.com/sluice/sluice/internal/testbed"
)

func TestDoctorLogsInAtEachConnection(t *testing.T) {
	t.Parallel()
	url := testbed.EmptyDatabaseURL(t)
	site := testbed.NewSite(t).With("SLUICE_SECRET_GOOD="+url, "SLUICE_SECRET_BAD="+strings.Replace(url, "test_", "gone_", 1))
	var documents []string
	for _, name := range []string{"GOOD", "BAD", "UNSET"} {
		documents = append(documents, `{kind: Connection, name: `+name+`, spec: {driver: postgres, url: "${secret:`+name+`}"}}`)
	}
	site.Apply(0, documents...)
	found := map[string]string{}
	for _, check := range testbed.JSON[doctor.Findings](t, site.Run(1, "doctor", "--json")).Checks {
		found[check.Name] = string(check.Health) + ": " + check.Detail
	}
	assert.Regexp(t, `^ok: PostgreSQL \d`, found["connection GOOD"])
	assert.Regexp(t, `^failed: .*refused.*does not exist`, found["connection BAD"])
	assert.Regexp(t, `^warning: .*SLUICE_SECRET_UNSET is not set`, found["connection UNSET"])
}

func TestDoctorLogsInAsTheUsersRoleOnceItIsNeeded(t *testing.T) {
	t.Parallel()
	site := testbed.NewSite(t)
	assert.NotContains(t, site.Run(3, "doctor").Stdout, "users' role") // 3, since the tests turn fsync off
	for kind, spec := range map[string]string{
		"Script": `{sql: select 1}`, "Parameter": `{query: select 1}`, "Destination": `{action: sql, with: {sql: select 1}}`,
		"Audience": `{dataset: jobs, rule: {field: name, operator: notNull}, onEnter: [{action: sql, with: {sql: select 1}}]}`,
	} {
		site.Apply(0, `{kind: `+kind+`, name: it, spec: `+spec+`}`)
		assert.Regexp(t, `users' role.*sluice_user_sql_`, site.Run(3, "doctor").Stdout, kind)
		site.Run(0, "delete", kind+"/it")
	}
	stale := site.With("SLUICE_USER_SQL_URL=" + testbed.EmptyDatabaseURL(t))
	assert.Regexp(t, `users' role.*leads to another database`, stale.Run(1, "doctor").Stdout)
}
