package mysql_test

import (
	"database/sql"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/dataset/datasettest"
	"github.com/sluice/sluice/internal/feature/audiences"
	"github.com/sluice/sluice/internal/feature/audiences/mysql"
	"github.com/sluice/sluice/internal/shell/program/programtest"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
)

func TestMain(m *testing.M) { programtest.Main(m, audiences.New) }

var shanghai = datasettest.Shanghai()

// database is one with some tables, on MariaDB or on the server that SLUICE_TEST_MYSQL_URL names.
type database struct {
	*sql.DB
	t   testing.TB
	url string
}

func newDatabase(t testing.TB, tables string) database {
	t.Helper()
	if server := os.Getenv("SLUICE_TEST_MYSQL_URL"); server != "" {
		return databaseOn(t, server, tables)
	}
	return databaseAt(t, testbed.MySQLURL(t), tables)
}

func databaseOn(t testing.TB, server, tables string) database {
	t.Helper()
	name := "test_" + models.NewID()
	databaseAt(t, server, "create database "+name)
	return databaseAt(t, server+name, tables)
}

func databaseAt(t testing.TB, url, tables string) database {
	t.Helper()
	db := database{testbed.OpenMySQL(t, url), t, url}
	db.exec("set sql_mode = 'allow_invalid_dates', time_zone = '+00:00'; " + tables)
	return db
}

func (db database) exec(statements string, args ...any) {
	db.t.Helper()
	_, err := db.ExecContext(db.t.Context(), statements, args...)
	require.NoError(db.t, err)
}

func (db database) name() string { return db.url[strings.LastIndex(db.url, "/")+1:] }

func (db database) urlOf(login string) string {
	return "mysql://" + login + db.url[strings.LastIndex(db.url, "@"):]
}

// scans are those of the database that the server is working on.
const scans = `information_schema.processlist where db = database() and info like '/* sluice%'`

func (db database) running() (n int) {
	require.NoError(db.t, db.QueryRowContext(db.t.Context(), `select count(*) from `+scans).Scan(&n))
	return n
}

// numbered makes the table leads, with the ids from 1 to n, which is at most a million.
func numbered(n string) string {
	return `
		create table digits (d int); insert into digits values (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
		create table thousand as select a.d * 100 + b.d * 10 + c.d as n from digits a, digits b, digits c;
		create table leads (id bigint primary key, name varchar(40), hot bool);
		insert into leads select id, concat('lead ', id), true
		from (select a.n * 1000 + b.n + 1 as id from thousand a, thousand b where a.n * 1000 < ` + n + `) ids where id <= ` + n + ` order by id;`
}

type fixture struct {
	*datasettest.Site
	database
}

func newFixture(t *testing.T, tables string) fixture {
	t.Helper()
	return fixtureOf(t, newDatabase(t, tables))
}

func fixtureOf(t *testing.T, db database) fixture {
	t.Helper()
	return fixture{datasettest.NewSite(t, connection.MySQL, mysql.Open, db.url), db}
}

func (f fixture) matches(reader dataset.Reader, field, operator string, value any) string {
	return strings.Join(f.Scan(reader, f.Where(reader, field, operator, value)), " ")
}
