package connection_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/ownserver"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/migrations"
)

// managed is a server as a provider runs it: passwords, every statement in the log, and no superuser for Sluice.
type managed struct {
	*ownserver.Postgres
	admin *bun.DB
	log   string
}

func newManaged(t *testing.T) managed {
	t.Helper()
	server := testbed.PostgresServer(t, "-c", "log_statement=all")
	dir := filepath.Dir(server.Socket())
	require.NoError(t, os.WriteFile(filepath.Join(dir, "pg_hba.conf"), []byte("local all sluice trust\nlocal all all scram-sha-256\n"), 0o600))
	require.NoError(t, server.Stop(t.Context()))
	require.NoError(t, server.Start(t.Context()))
	return managed{server, testbed.Open(t, server.URL()), dir + ".log"}
}

func (m managed) url(user, password, database string) string {
	return strings.Replace(m.DatabaseURL(database), "//sluice@", "//"+user+":"+password+"@", 1)
}

// install gives a user a database of its name, with Sluice's tables and one of its own in a schema of its name.
func (m managed) install(t *testing.T, user, options string) *connection.Service {
	t.Helper()
	testbed.Exec(t, m.admin, `create role `+user+` login password 'made-up' `+options)
	testbed.Exec(t, m.admin, `create database `+user+` owner `+user)
	s := newService(t, m.url(user, "made-up", user))
	testbed.Exec(t, s.DB, `create schema `+user+`; create table leads (id serial)`)
	require.NoError(t, migrations.Apply(t.Context(), s.DB))
	return s
}

func assertConfined(t *testing.T, s *connection.Service) {
	t.Helper()
	require.NoError(t, asUser(t, s, `table member_tag; insert into leads default values`))
	require.ErrorContains(t, asUser(t, s, `table sluice.task`), "permission denied")
}

func TestSlowOnAServerWithPasswords(t *testing.T) {
	t.Parallel()
	m := newManaged(t)

	t.Run("Sluice makes the role, and keeps its password nowhere", func(t *testing.T) {
		t.Parallel()
		s := m.install(t, "maker", "createrole")
		testbed.Exec(t, s.DB, `revoke connect on database maker from public`)
		var starts errgroup.Group
		for range 3 {
			process := newService(t, s.DatabaseURL)
			starts.Go(func() error { _, err := process.Postgres(t.Context(), process.DB, ""); return err })
		}
		require.NoError(t, starts.Wait())
		assertConfined(t, s)

		pool, err := s.Postgres(t.Context(), s.DB, "")
		require.NoError(t, err)
		role, password := pool.Config().ConnConfig.User, pool.Config().ConnConfig.Password
		log, err := os.ReadFile(m.log)
		require.NoError(t, err)
		assert.True(t, strings.Contains(string(log), `create role "`+role), "the log has the statement") //nolint:testifylint // it would print the log
		assert.Zero(t, strings.Count(string(log), password))
		assert.NotContains(t, testbed.Value[string](t, s.DB, `select schema_to_xml('maker', true, true, '')::text`), password)

		testbed.Exec(t, m.admin, `alter role maker password 'changed'`)
		assertConfined(t, newService(t, m.url("maker", "changed", "maker")))
		stale := newService(t, m.url("maker", "changed", "maker"))
		stale.UserSQLURL = m.url(role, password, "maker")
		_, err = stale.Postgres(t.Context(), stale.DB, "")
		require.ErrorContains(t, err, "password authentication failed")
		assert.NotContains(t, err.Error(), password)
	})

	t.Run("behind a pooler that needs a suffix on each user", func(t *testing.T) {
		t.Parallel()
		direct := m.install(t, "pooled", "createrole")
		address := provider{suffix: ".project", knows: func(role string) bool {
			return testbed.Value[bool](t, m.admin, `select to_regrole(?) is not null`, role)
		}}.start(t, direct.DatabaseURL)
		s := newService(t, "postgres://pooled.project:made-up@"+address+"/pooled?sslmode=disable")
		assertConfined(t, s)

		testbed.Exec(t, m.admin, `create role pooled_named login password 'other'`)
		s.UserSQLURL = "postgres://pooled_named.project:other@" + address + "/pooled?sslmode=disable"
		assertConfined(t, s)
	})

	t.Run("where a verifier is refused", func(t *testing.T) {
		t.Parallel()
		address := provider{refusesVerifiers: true}.start(t, m.install(t, "neon", "createrole").DatabaseURL)
		assertConfined(t, newService(t, "postgres://neon:made-up@"+address+"/neon?sslmode=disable"))
	})

	t.Run("without CREATEROLE it gives the remedy, which works", func(t *testing.T) {
		t.Parallel()
		s := m.install(t, "plain", "")
		_, err := s.Postgres(t.Context(), s.DB, "")
		require.ErrorContains(t, err, "give its user CREATEROLE, or create a role with no rights and name it in SLUICE_USER_SQL_URL")
		assert.Equal(t, fault.Forbidden, fault.KindOf(err))

		testbed.Exec(t, m.admin, `create role named login password 'other'`)
		s.UserSQLURL = m.url("named", "other", "postgres")
		_, err = s.Postgres(t.Context(), s.DB, "")
		require.ErrorContains(t, err, "SLUICE_USER_SQL_URL leads to another database")
		s.UserSQLURL = m.url("named", "other", "plain")
		testbed.Exec(t, s.DB, `grant create on database plain to named`)
		require.NoError(t, asUser(t, s, `create schema named; create view its_own as table job`))
		assertConfined(t, s)
	})
}
