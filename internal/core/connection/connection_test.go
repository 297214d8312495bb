package connection_test

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/secret"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/worker/engine"
)

func TestAStatementThatIsGivenUpOnEndsOnTheServer(t *testing.T) {
	t.Parallel()
	s := newService(t, testbed.DatabaseURL(t))
	pool, err := s.Postgres(t.Context(), s.DB, "")
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error, 1)
	go func() {
		_, err := pool.Exec(ctx, `set statement_timeout = 0; select pg_sleep(3600)`)
		ended <- err
	}()
	const sleeping = `exists (select from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep')`
	testbed.UntilSQL(t, s.DB, `select `+sleeping)
	cancel()
	require.Error(t, testbed.Receive(t, ended))
	testbed.UntilSQL(t, s.DB, `select not `+sleeping)
}

func TestAConnectionsErrorsNameItAndNotItsPassword(t *testing.T) {
	t.Parallel()
	s := newService(t, testbed.DatabaseURL(t))
	e := engine.New(engine.Config{DB: s.DB, Redis: testbed.Redis(t), Log: testbed.Logger(t)})
	store := resource.NewStore(resource.Config{DB: s.DB, Engine: e}, connection.Kind())
	apply := func(spec string) error {
		_, err := store.Apply(t.Context(), access.Actor{Name: "ada", Role: access.Admin},
			resource.File{Name: "f.yaml", Content: []byte("kind: Connection\nname: crm\nspec: " + spec)})
		return err
	}
	require.ErrorContains(t, apply(`{driver: oracle}`), `"oracle" is not a driver`)
	require.ErrorContains(t, apply(`{driver: postgres, url: "postgres://u:made-up@h/d"}`), "secrets are never stored")
	require.NoError(t, apply(`{driver: postgres, url: "${secret:URL}"}`))

	for _, test := range []struct {
		url, want string
		kind      fault.Kind
	}{
		{"", "SLUICE_SECRET_URL is not set", fault.Invalid},
		{"postgres://u:made-up@/d?port=x&host=" + testbed.Dir(t), "the URL is not of the form", fault.Invalid},
		{"postgres://u:made-up@/d?host=" + testbed.Dir(t), "cannot reach the server", fault.Unavailable},
		{s.DatabaseURL + "&user=stranger&password=made-up", "the server refused the connection", fault.Unavailable},
	} {
		s.Secrets = secret.Store{"SLUICE_SECRET_URL": test.url}
		_, err := s.Postgres(t.Context(), s.DB, "crm")
		require.ErrorContains(t, err, "connection/crm: "+test.want)
		assert.NotContains(t, err.Error(), "made-up")
		assert.Equal(t, test.kind, fault.KindOf(err))
	}
}

func TestASessionThatTheServerEndsIsNoFaultOfItsStatement(t *testing.T) {
	t.Parallel()
	s := newService(t, testbed.DatabaseURL(t))
	database, err := s.Database(t.Context(), s.DB, "", "")
	require.NoError(t, err)
	session, err := database.Begin(t.Context(), connection.Transaction{Zone: time.UTC, Idle: 200 * time.Millisecond})
	require.NoError(t, err)
	defer session.End(t.Context())
	testbed.UntilSQL(t, s.DB, `select not exists (select from pg_stat_activity where datname = current_database() and state = 'idle in transaction')`)
	_, err = connection.Query(t.Context(), session, `select 1`)
	require.Error(t, err)
	assert.Equal(t, connection.Transient, connection.CauseOf(err), err)
	assert.Equal(t, connection.Transient, connection.CauseOf(&pgconn.PgError{SeverityUnlocalized: "FATAL", Code: "25P03"}))
}
