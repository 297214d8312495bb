package connect_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestPostgresErrorsGiveTheRemedyAndNoPassword(t *testing.T) {
	t.Parallel()
	for problem, address := range map[string]string{
		"is not of the form":      "postgres://user:hunter2/@#host:port/db",
		"cannot reach PostgreSQL": "postgres://user:hunter2@/db?host=" + t.TempDir(),
		"refused the connection":  testbed.DatabaseURL(t) + "&password=hunter2&dbname=missing",
	} {
		err := connect.NewPool().Open(t.Context(), address, connect.PoolOptions{})
		require.ErrorContains(t, err, problem)
		assert.Contains(t, err.Error(), "SLUICE_DATABASE_URL")
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestASessionHasWhatTheEngineReliesOn(t *testing.T) {
	t.Parallel()
	db := testbed.Open(t, testbed.DatabaseURL(t)+"&default_transaction_isolation=serializable&standard_conforming_strings=off")
	assert.Equal(t, "read committed", testbed.Value[string](t, db, `show transaction_isolation`))
	assert.Equal(t, `\'`, testbed.Value[string](t, db, `select ?`, `\'`))
	assert.Equal(t, "1min", testbed.Value[string](t, db, `show idle_in_transaction_session_timeout`))
	assert.Zero(t, testbed.Value[int](t, db, `select count(*) from pg_prepared_statements`), "pgx caches none of bun's statements")
}

func TestBunWritesValuesIntoTheStatement(t *testing.T) {
	t.Parallel()
	assert.Contains(t, testbed.Value[string](t, testbed.DB(t), `select current_query() where ? <> ''`, "a value"), "'a value'")
}

func TestBunCannotStoreNULAndNeedsHelpWithItsEscape(t *testing.T) {
	t.Parallel()
	db := testbed.DB(t)
	_, err := db.ExecContext(t.Context(), `select ?::text`, "a\x00b")
	require.Error(t, err)
	escape := map[string]string{"text": `it's \u0000`}
	_, err = bun.NewDB(db.DB, pgdialect.New()).ExecContext(t.Context(), `select ?::jsonb`, escape)
	require.Error(t, err)
	assert.Equal(t, escape["text"], testbed.Value[string](t, db, `select ?::jsonb ->> 'text'`, escape))
	assert.Equal(t, "a\uFFFDb\uFFFD", testbed.Value[string](t, db, `select ?`, connect.Text("a\x00b\xff")))
}

func TestCOPYJoinsTheTransaction(t *testing.T) {
	t.Parallel()
	db := testbed.DB(t)
	testbed.Exec(t, db, `create table copied (n int)`)
	conn, err := db.Conn(t.Context())
	require.NoError(t, err)
	defer conn.Close()
	tx, err := conn.BeginTx(context.WithoutCancel(t.Context()), nil)
	require.NoError(t, err)
	require.NoError(t, connect.Pgx(conn, func(conn *pgx.Conn) error {
		_, err := conn.CopyFrom(t.Context(), pgx.Identifier{"copied"}, []string{"n"}, pgx.CopyFromRows([][]any{{1}, {2}}))
		assert.Equal(t, 2, testbed.Value[int](t, tx, `select count(*) from copied`))
		return err
	}))
	require.NoError(t, tx.Rollback())
	assert.Zero(t, testbed.Value[int](t, db, `select count(*) from copied`))
}

func TestTheIdleTimeoutMissesASessionInsideACOPY(t *testing.T) {
	t.Parallel()
	address := testbed.DatabaseURL(t)
	db := testbed.Open(t, address)
	freeze := func(statements string) int {
		conn, err := pgx.Connect(t.Context(), address)
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.PgConn().Conn().Close() })
		conn.PgConn().Exec(context.Background(), `begin; set local idle_in_transaction_session_timeout = 50;`+statements)
		return int(conn.PgConn().PID())
	}
	copying := freeze(`create table copied (n int); copy copied from stdin`)
	testbed.UntilSQL(t, db, `select exists (select from pg_stat_progress_copy where pid = ?)`, copying)
	testbed.UntilSQL(t, db, `select not exists (select from pg_stat_activity where pid = ?)`, freeze(""))
	assert.Equal(t, "active", testbed.Value[string](t, db, `select state from pg_stat_activity where pid = ?`, copying))
}
