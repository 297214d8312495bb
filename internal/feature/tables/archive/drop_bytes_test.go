package archive

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/feature/tables/source"
	"github.com/sluice/sluice/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const syncedOrigin source.Origin = "example.com/ada/data"

// retractedSync has a sync of that many files, all retracted, whose downloads have yet to run. The file n has the
// download n. A second sync of the same files waits, and will skip them.
func retractedSync(t *testing.T, files int) *bun.DB {
	db := testbed.DB(t)
	testbed.Exec(t, db, `
		insert into sluice.file (id, name, sha, size, content) select n, n, n, 1, 'x' from generate_series(1, ?0) n;
		insert into sluice.archive (uri, name, file_id, state, origin, type, fingerprint, timezone, encoding, page_size, max_rejected, publish_datetime, generation)
		select ?1 || n, n, n, 'retracted', ?2, 'job', '', 'UTC', '', 1, 1, now(), 1 from generate_series(1, ?0) n;
		insert into sluice.task_data_download (id, type, config, data_id, seq)
		select n, 'JOB_DATA_DOWNLOAD', json_build_object('uri', ?1 || n), n, 0 from generate_series(1, ?0) n;
		insert into sluice.task (id, type, args) select n, 'JOB_DATA_DOWNLOAD', json_build_object('file_id', n::text) from generate_series(1, ?0) n;
		insert into sluice.task (id, type, args)
		select 'second', 'DATA_DOWNLOAD_PLAN', json_build_object('origin', ?2, 'stored', json_object_agg(n, n::text)) from generate_series(1, ?0) n`,
		files, syncedOrigin.URI(""), syncedOrigin)
	return db
}

type uncountedTx struct{ bun.Tx }

func (uncountedTx) Count(string, int64) {}

// stop ends a download as a retraction does, in a transaction that is left open.
func stop(t *testing.T, s *Service, db *bun.DB, fileID, taskID string) bun.Tx {
	tx, err := db.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	require.NoError(t, s.dropStopped(t.Context(), uncountedTx{tx}, fileID, taskID))
	testbed.Exec(t, tx, `update sluice.task set status = 'FINISHED' where id = ?`, taskID)
	return tx
}

func droppedFiles(t *testing.T, db bun.IDB) []string {
	return testbed.Value[[]string](t, db, `select id from sluice.file where content is null order by id`)
}

// argumentReads is a hook that counts the queries for the arguments of a task.
type argumentReads int

func (*argumentReads) BeforeQuery(ctx context.Context, _ *bun.QueryEvent) context.Context { return ctx }

func (n *argumentReads) AfterQuery(_ context.Context, event *bun.QueryEvent) {
	if strings.HasPrefix(event.Query, "select args from") {
		*n++
	}
}

func TestAStoppedDownloadReadsOnlyTheRowsOfItsOwnFile(t *testing.T) {
	t.Parallel()
	const files, maxRows = 3000, 50
	var reads argumentReads
	s, db := &Service{}, retractedSync(t, files).WithQueryHook(&reads)
	db.SetMaxOpenConns(1)
	rowsRead := func(db bun.IDB) int {
		return testbed.Value[int](t, db, `select sum(pg_stat_get_xact_tuples_returned(oid))::int from pg_class where relnamespace = 'sluice'::regnamespace`)
	}
	// A large sync spawns its tasks at once, so the first of them run before PostgreSQL has statistics on them.
	for _, id := range []string{"7", "8"} {
		tx, err := db.BeginTx(t.Context(), nil)
		require.NoError(t, err)
		before := rowsRead(tx)
		require.NoError(t, s.dropStopped(t.Context(), uncountedTx{tx}, id, id))
		assert.LessOrEqual(t, rowsRead(tx)-before, maxRows, id)
		require.NoError(t, tx.Commit())
		testbed.Exec(t, db, `analyze sluice.task, sluice.archive, sluice.file`)
	}
	assert.Equal(t, []string{"7", "8"}, droppedFiles(t, db))
	assert.EqualValues(t, 1, reads, "the list of the waiting sync's files is read once")
}

func TestAStoppedDownloadLeavesTheBytesThatAreStillNeeded(t *testing.T) {
	t.Parallel()
	s, db := &Service{}, retractedSync(t, 6)
	require.NoError(t, stop(t, s, db, "1", "1").Commit())
	testbed.Exec(t, db, `
		update sluice.archive set state = 'merged' where file_id = '2';
		insert into sluice.task (id, type, args) values
			('twin', 'COMPANY_DATA_DOWNLOAD', '{"file_id": "3"}'),
			('forced', 'DATA_DOWNLOAD_PLAN', json_build_object('origin', ?0, 'force', true, 'stored', '{"4": "4", "6": "6"}'::json)),
			('other', 'DATA_DOWNLOAD_PLAN', '{"origin": "example.com/bo/data", "stored": {"5": "5"}}')`, syncedOrigin)
	for _, id := range []string{"2", "3", "4", "5"} {
		require.NoError(t, stop(t, s, db, id, id).Commit())
	}
	testbed.Exec(t, db, `update sluice.task set status = 'CANCEL' where id = 'forced'`)
	require.NoError(t, stop(t, s, db, "6", "6").Commit())
	assert.Equal(t, []string{"1", "6"}, droppedFiles(t, db))
}

func TestTheLastOfTwoStoppedDownloadsDropsTheirBytes(t *testing.T) {
	t.Parallel()
	s, db := &Service{}, retractedSync(t, 1)
	testbed.Exec(t, db, `insert into sluice.task (id, type, args) values ('twin', 'JOB_DATA_DOWNLOAD', '{"file_id": "1"}')`)
	first, second := stop(t, s, db, "1", "1"), make(chan error, 1)
	go func() {
		second <- db.RunInTx(t.Context(), nil, func(ctx context.Context, tx bun.Tx) error { return s.dropStopped(ctx, uncountedTx{tx}, "1", "twin") })
	}()
	testbed.Until(t, "the second waits or has ended", func() bool {
		return len(second) > 0 || testbed.Value[bool](t, db, `select exists (select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock')`)
	})
	require.NoError(t, first.Commit())
	require.NoError(t, <-second)
	assert.Equal(t, []string{"1"}, droppedFiles(t, db))
}
