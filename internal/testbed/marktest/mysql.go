package marktest

import (
	"database/sql"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

// CRMConnection leads to the MySQL database of a [MySQLSite].
const CRMConnection = `{kind: Connection, name: crm, spec: {driver: mysql, url: "${secret:CRM}"}}`

// MySQLSite has a MySQL database too, with a table of marks and some tables without transactions.
type MySQLSite struct {
	*Site
	CRM *sql.DB
}

// NewMySQLSite returns a site with servers and a MySQL database of its own.
func NewMySQLSite(t *testing.T) *MySQLSite {
	url := testbed.MySQLURL(t)
	s := &MySQLSite{NewSite(t), testbed.OpenMySQL(t, url)}
	s.Env = append(s.Env, "SLUICE_SECRET_CRM="+url)
	_, err := s.CRM.ExecContext(t.Context(), `create table mark (id serial, what text); create table old (what text) engine MyISAM;
		create table aria (what text) engine Aria; create view masked as select * from old`)
	require.NoError(t, err)
	return s
}

// ApplyScript applies script/s, which runs SQL on MySQL, along with other documents.
func (s *MySQLSite) ApplyScript(sql string, others ...string) {
	s.T.Helper()
	spec := fmt.Sprintf("connection: crm, sql: %q, policy: {retry: {max: 2, delay: 10ms}}", sql)
	s.Apply(0, append(others, Document("Script", "s", spec), CRMConnection)...)
}

// Value returns the one value of a query on MySQL.
func (s *MySQLSite) Value(query string) (text string) {
	s.T.Helper()
	require.NoError(s.T, s.CRM.QueryRowContext(s.T.Context(), query).Scan(&text))
	return text
}

// Marked returns the marks in MySQL, joined by |.
func (s *MySQLSite) Marked() string {
	s.T.Helper()
	return s.Value(`select coalesce(group_concat(what order by id separator '|'), '') from mark`)
}

// Failure runs the script, and returns the number of its attempts and its error.
func (s *MySQLSite) Failure(flags ...string) string {
	s.T.Helper()
	run := s.Command(1, append([]string{"run", "script/s"}, flags...)...)
	return s.Texts(`select attempts::text from sluice.task where run_id = ?`, run.ID)[0] + " " + run.Problems[0].Error
}

// Queried is a parameter whose value is that of a query on MySQL.
func Queried(name, query string) string {
	return Document("Parameter", name, fmt.Sprintf("connection: crm, query: %q", query))
}

// Waiting returns the thread of a script's statement that waits for a lock, once there is one.
func (s *MySQLSite) Waiting() (id string) {
	s.T.Helper()
	testbed.Until(s.T, "it waits", func() bool {
		id = s.Value(`select coalesce(max(id), '') from information_schema.processlist where db = database() and info like 'delete from gate%'`)
		return id != ""
	})
	return id
}

// Shut holds up `delete from gate`, until the transaction ends.
func (s *MySQLSite) Shut() *sql.Tx {
	s.T.Helper()
	tx, err := s.CRM.BeginTx(s.T.Context(), nil)
	require.NoError(s.T, err)
	_, err = tx.ExecContext(s.T.Context(), `create table gate (n int); begin; insert into gate values (1)`)
	require.NoError(s.T, err)
	return tx
}

// SetUp runs statements on MySQL.
func (s *MySQLSite) SetUp(statements string) {
	s.T.Helper()
	_, err := s.CRM.ExecContext(s.T.Context(), statements)
	require.NoError(s.T, err)
}
