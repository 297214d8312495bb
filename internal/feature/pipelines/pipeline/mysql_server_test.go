package pipeline_test

import (
	"database/sql"
	"database/sql/driver"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/feature/pipelines/pipelinetest"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
)

// A statement in a binlog may stop the tables of every pipeline on its server. So the tests that log such statements take turns
// on a server of their own.
var (
	secludedServer = sync.OnceValues(func() (string, error) { return testbed.StartMariaDB(testbed.BinlogArgs()...) })
	secludedTurn   sync.Mutex
)

// secluded returns a site whose source no other test is using. On the server of SLUICE_TEST_MYSQL_URL, which all tests share,
// the test runs before the parallel ones.
func secluded(t *testing.T) *site {
	if os.Getenv("SLUICE_TEST_MYSQL_URL") != "" {
		return newSite(t, pipelinetest.New(t, connection.MySQL))
	}
	t.Parallel()
	server, err := secludedServer()
	require.NoError(t, err)
	secludedTurn.Lock()
	t.Cleanup(secludedTurn.Unlock)
	name := "test_" + models.NewID()
	pipelinetest.At(t, connection.MySQL, server).Exec(`create database ` + name)
	return newSite(t, pipelinetest.At(t, connection.MySQL, server+name))
}

func (s *site) sourceValue(query string) string {
	s.t.Helper()
	return pipelinetest.Rows(s.t, s.source.DB, query)[0]
}

func (s *site) onMariaDB() bool { return s.sourceValue(`select version() like '%MariaDB%'`) == "1" }

// inSession sends statements one by one in a new session of the source's, and returns the first error.
func (s *site) inSession(statements ...string) error {
	conn, err := s.source.DB.Conn(s.t.Context())
	require.NoError(s.t, err)
	defer endSession(conn)
	for _, statement := range statements {
		if _, err := conn.ExecContext(s.t.Context(), statement); err != nil {
			return err
		}
	}
	return nil
}

// endSession keeps a connection from going back to the pool with its settings.
func endSession(conn *sql.Conn) { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }

// stops has why each table that has stopped did so, by its name in the target.
func (s *site) stops() map[string]string {
	s.t.Helper()
	reasons := map[string]string{}
	for _, table := range s.status().Tables {
		if table.State == pipeline.Stopped {
			reasons[table.To] = table.Detail
		}
	}
	return reasons
}
