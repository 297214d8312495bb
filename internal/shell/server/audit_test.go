package server_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/prune"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func TestTheAuditLogCountsTheEnqueuesOfPrunedTasks(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	operator, admin := s.As("operator"), s.Token("admin")
	var last string
	for range 4 {
		last = enqueue(operator, `{"type": "say"}`).Text("id")
	}
	testbed.UntilSQL(t, s.DB, `select bool_and(status = 'succeeded') from sluice.run`)
	testbed.Exec(t, s.DB, `update sluice.audit_log set create_datetime = '2025-03-01Z'`) // so that no midnight falls between them
	_, err := (&prune.Pruner{DB: s.DB}).Once(t.Context(), time.Now().Add(time.Hour))
	require.NoError(t, err)

	entries := s.Bearer(admin).Get("/api/audit?actor=operator&action=task.enqueue")
	assert.Equal(t, []string{last, "enqueue/say"}, entries.Column("target"), "the last run of a type is kept")
	assert.Equal(t, []string{"", "3"}, entries.Column("count"))
	assert.Contains(t, s.SignIn(admin).Get("/audit").Body, "enqueue/say <small>tasks that day: 3</small>")
	assert.Regexp(t, `operator +task.enqueue +enqueue/say +tasks that day: 3`, s.Run(0, "audit").Stdout)
}
