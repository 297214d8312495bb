package testbed

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/models"
)

// MySQLPassword is that of the user sluice, who may do anything.
const MySQLPassword = "tide-and-weir"

// BinlogArgs have a server write a binlog that can be followed.
func BinlogArgs() []string {
	return []string{"--log-bin=binlog", "--binlog-format=ROW", "--server-id=1"}
}

// DurableArgs have a server's tables and its binlog agree after a crash.
func DurableArgs() []string { return []string{"--sync-binlog=1", "--innodb-flush-log-at-trx-commit=1"} }

func startPlainMariaDB() (string, error) { return StartMariaDB() }

// startBinlogMariaDB starts the server that writes a binlog. SLUICE_TEST_MYSQL_URL names another in its place, such as one of MySQL's.
func startBinlogMariaDB() (string, error) {
	if url := os.Getenv("SLUICE_TEST_MYSQL_URL"); url != "" {
		return url, nil
	}
	return StartMariaDB(BinlogArgs()...)
}

// mariaDBArgs are those of both the installer and the server, whose files are in dir.
func mariaDBArgs(found mariaDBPrograms, dir string) []string {
	args := []string{
		"--no-defaults", "--basedir=" + found.base, "--datadir=" + filepath.Join(dir, "data"),
		"--innodb-flush-log-at-trx-commit=0", "--innodb-log-file-size=32M",
		"--tmpdir=" + dir, // a server that starts deletes the temporary tables that it finds there
	}
	if os.Geteuid() == 0 {
		args = append(args, "--user=root")
	}
	return args
}

// installMariaDB makes a data folder, once for the run. Every server starts on a copy of it.
func installMariaDB() (string, error) {
	found, findErr := findMariaDB()
	dir, err := newFolder()
	if err := errors.Join(findErr, err); err != nil {
		return "", err
	}
	install := exec.CommandContext(context.Background(), found.installer, append(mariaDBArgs(found, dir), "--skip-test-db")...)
	if output, err := install.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", found.installer, err, output)
	}
	return filepath.Join(dir, "data"), nil
}

// StartMariaDB starts a server with further arguments, and returns its URL without a database. It lasts until the test binary ends.
func StartMariaDB(args ...string) (string, error) {
	server, err := NewMariaDB(args...)
	if err != nil {
		return "", err
	}
	return server.URL, server.Start()
}

// MariaDB is a server that a test can kill and start again. It lasts until the test binary ends.
type MariaDB struct {
	// URL names no database.
	URL string

	dir, program string
	args         []string
	kill         func()
}

// NewMariaDB makes the files of a server that takes further arguments.
func NewMariaDB(args ...string) (*MariaDB, error) {
	if err := checkSlow(); err != nil {
		return nil, err
	}
	installed, err := shared("mariadb-install-db")
	if err != nil {
		return nil, err
	}
	found, findErr := findMariaDB()
	port, portErr := FreePort()
	dir, err := newFolder()
	if err := errors.Join(findErr, portErr, err); err != nil {
		return nil, err
	}
	onExit(func() error { return os.RemoveAll(dir) })
	if err := copyFolder(installed, filepath.Join(dir, "data")); err != nil {
		return nil, err
	}
	setup := filepath.Join(dir, "setup.sql")
	if err := os.WriteFile(setup, []byte(`grant all on *.* to sluice@'%' identified by '`+MySQLPassword+"' with grant option;\n"), 0o600); err != nil {
		return nil, err
	}
	url := "mysql://sluice:" + MySQLPassword + "@127.0.0.1:" + port + "/"
	args = append(append(mariaDBArgs(found, dir), "--bind-address=127.0.0.1", "--port="+port, "--socket="+filepath.Join(dir, "socket"), "--skip-name-resolve",
		"--init-file="+setup, "--character-set-server=utf8mb4", "--max-connections=400"), args...)
	return &MariaDB{URL: url, dir: dir, program: found.server, args: args}, nil
}

// Start starts the server, and waits until it answers.
func (m *MariaDB) Start() (err error) {
	ctx := context.Background()
	m.kill, err = startDaemon(exec.CommandContext(ctx, m.program, m.args...), m.dir, func() error {
		db, err := openMySQL(m.URL)
		if err != nil {
			return err
		}
		defer db.Close()
		return db.PingContext(ctx)
	})
	return err
}

// Kill sends SIGKILL to a server that has been started, and waits until it is gone.
func (m *MariaDB) Kill() { m.kill() }

// mariaDBPrograms are those of one installation, in the folder base.
type mariaDBPrograms struct{ base, installer, server string }

// findMariaDB returns the installation that is on PATH, or else one that scripts/setup has put elsewhere.
func findMariaDB() (mariaDBPrograms, error) {
	var installers []string
	if onPath, err := exec.LookPath("mariadb-install-db"); err == nil {
		installers = append(installers, onPath)
	}
	dir, err := os.Getwd()
	if err != nil {
		return mariaDBPrograms{}, err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) { // a test runs in its package's folder
		installers = append(installers, filepath.Join(dir, ".tools/mariadb/usr/bin/mariadb-install-db"))
	}
	for _, homebrew := range []string{"/opt/homebrew", "/usr/local"} {
		kegs, _ := filepath.Glob(homebrew + "/opt/mariadb*/bin/mariadb-install-db") // the pattern is well formed
		installers = append(installers, kegs...)
	}
	for _, link := range installers {
		installer, err := filepath.EvalSymlinks(link)
		if err != nil {
			continue
		}
		base := filepath.Dir(filepath.Dir(installer))
		for _, folder := range []string{"sbin", "bin", "libexec"} {
			if server, err := exec.LookPath(filepath.Join(base, folder, "mariadbd")); err == nil {
				return mariaDBPrograms{base, installer, server}, nil
			}
		}
	}
	return mariaDBPrograms{}, errors.New("MariaDB is not installed: run `scripts/setup servers`, or put its mariadb-install-db on PATH")
}

func openMySQL(url string) (*sql.DB, error) {
	connector, err := connect.MySQLConnector(url, func(config *mysql.Config) error { config.MultiStatements = true; return nil })
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// MySQLURL makes an empty database on a MariaDB server.
func MySQLURL(t testing.TB) string { return mysqlDatabase(t, "mariadb") }

// BinlogURL makes one on a server whose binlog can be followed.
func BinlogURL(t testing.TB) string { return mysqlDatabase(t, "binlog") }

func mysqlDatabase(t testing.TB, serverName string) string {
	t.Helper()
	RequireSlow(t)
	server, err := shared(serverName)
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
