package server_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func TestASlowScrapeLeavesTheProcessReady(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "server")
	blocker, err := s.DB.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	testbed.Exec(t, blocker, `lock sluice.task`)
	var scrape sync.WaitGroup
	scrape.Go(func() { assert.Contains(t, s.Anybody().Call("GET /metrics").Body, "sluice_database_up") })
	testbed.UntilSQL(t, s.DB, `
		select exists (select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock' and query like '%gauge%')`)

	s.Anybody().Get("/readyz")
	require.NoError(t, blocker.Rollback())
	scrape.Wait()
}
