package testbed

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/connect"
	"github.com/sluice/sluice/models"
)

// MySQLPassword is that of the user sluice, who may do anything.
const MySQLPassword = "tide-and-weir"

// mariaDB is the one server of a test binary. The first test that needs it starts it.
var mariaDB = sync.OnceValues(func() (string, error) { return StartMariaDB() })

// binlogged is the one that writes a binlog. SLUICE_TEST_MYSQL_URL names another in its place, such as one of MySQL's.
var binlogged = sync.OnceValues(func() (string, error) {
	if url := os.Getenv("SLUICE_TEST_MYSQL_URL"); url != "" {
		return url, nil
	}
	return StartMariaDB(BinlogArgs()...)
})

// BinlogArgs have a server write a binlog that can be followed.
func BinlogArgs() []string {
	return []string{"--log-bin=binlog", "--binlog-format=ROW", "--server-id=1"}
}

// StartMariaDB starts a server with further arguments, and returns its URL without a database.
func StartMariaDB(args ...string) (string, error) {
	ctx := context.Background()
	dir, err := SharedDir()
	if err != nil {
		return "", err
	}
	port, err := FreePort()
	if err != nil {
		return "", err
	}
	common := []string{"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--innodb-flush-log-at-trx-commit=0", "--innodb-log-file-size=32M"}
	common = append(common, "--tmpdir="+dir) // a server that starts deletes the temporary tables that it finds there
	if os.Geteuid() == 0 {
		common = append(common, "--user=root")
	}
	if output, err := exec.CommandContext(ctx, "mariadb-install-db", append(common, "--skip-test-db")...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("mariadb-install-db, which `make test` installs: %w\n%s", err, output)
	}
	setup := filepath.Join(dir, "setup.sql")
	if err := os.WriteFile(setup, []byte(`grant all on *.* to sluice@'%' identified by '`+MySQLPassword+"' with grant option;\n"), 0o600); err != nil {
		return "", err
	}
	program, err := exec.LookPath("mariadbd")
	if err != nil {
		program = "/usr/sbin/mariadbd" // which is on root's path alone
	}
	url := "mysql://sluice:" + MySQLPassword + "@127.0.0.1:" + port + "/"
	args = append(append(common, "--bind-address=127.0.0.1", "--port="+port, "--socket="+filepath.Join(dir, "socket"), "--skip-name-resolve",
		"--init-file="+setup, "--character-set-server=utf8mb4", "--max-connections=400"), args...)
	return url, Daemon(exec.CommandContext(ctx, program, args...), dir, func() error {
		db, err := openMySQL(url)
		if err != nil {
			return err
		}
		defer db.Close()
		return db.PingContext(ctx)
	})
}

func openMySQL(url string) (*sql.DB, error) {
	config, err := connect.MySQLConfig(url)
	if err != nil {
		return nil, err
	}
	config.MultiStatements = true
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// MySQLURL makes an empty database on a MariaDB server.
func MySQLURL(t testing.TB) string { return mysqlDatabase(t, mariaDB) }

// BinlogURL makes one on a server whose binlog can be followed.
func BinlogURL(t testing.TB) string { return mysqlDatabase(t, binlogged) }

func mysqlDatabase(t testing.TB, start func() (string, error)) string {
	t.Helper()
	server, err := start()
	require.NoError(t, err)
	name := "test_" + models.NewID()
	_, err = OpenMySQL(t, server).ExecContext(t.Context(), "create database "+name)
	require.NoError(t, err)
	return server + name
}

// OpenMySQL connects until the test ends. One call may hold several statements.
func OpenMySQL(t testing.TB, url string) *sql.DB {
	t.Helper()
	db, err := openMySQL(url)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}
