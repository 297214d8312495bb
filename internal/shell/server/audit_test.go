package server_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/prune"
	"github.com/sluice/sluice/internal/testbed"
)

func TestTheAuditLogCountsTheEnqueuesOfPrunedTasks(t *testing.T) {
	t.Parallel()
	s := newSite(t, "up")
	operator, admin := s.as("operator"), s.token("admin").Secret
	var last string
	for range 4 {
		last = operator.enqueue(`{"type": "say"}`).text("id")
	}
	testbed.UntilSQL(t, s.DB, `select bool_and(status = 'succeeded') from sluice.run`)
	testbed.Exec(t, s.DB, `update sluice.audit_log set create_datetime = '2025-03-01Z'`) // so that no midnight falls between them
	_, err := (&prune.Pruner{DB: s.DB}).Once(t.Context(), time.Now().Add(time.Hour))
	require.NoError(t, err)

	entries := s.bearer(admin).get("/api/audit?actor=operator&action=task.enqueue")
	assert.Equal(t, []string{last, "enqueue/say"}, entries.column("target"), "the last run of a type is kept")
	assert.Equal(t, []string{"", "3"}, entries.column("count"))
	assert.Contains(t, s.signIn(admin).get("/audit").body, "enqueue/say <small>tasks that day: 3</small>")
	assert.Regexp(t, `operator +task.enqueue +enqueue/say +tasks that day: 3`, s.Run(0, "audit").Stdout)
}
