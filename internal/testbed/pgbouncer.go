package testbed

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/models"
)

// Pooling is how a PgBouncer is set up. The zero value is session mode, with the users looked up in the server.
type Pooling struct {
	// Settings are further lines for the section [pgbouncer], such as "pool_mode = transaction".
	Settings []string
	// Entry is added to the database's entry, as "user=app" may be.
	Entry string
	// AuthFileOnly lets in no user but the first.
	AuthFileOnly bool
}

// PgBouncer puts a real PgBouncer in front of a test's database, and returns the URL that leads through it. That URL is of
// a new superuser with a password, which PgBouncer checks by SCRAM.
func PgBouncer(t testing.TB, databaseURL string, pooling Pooling) string {
	t.Helper()
	RequireSlow(t)
	server, err := pgconn.ParseConfig(databaseURL)
	require.NoError(t, err)
	const password = "lock-and-weir"
	user := "app_" + models.NewID()
	Exec(t, Open(t, databaseURL), `create role `+user+` superuser login password '`+password+`'`)

	// Under root, PgBouncer runs as a user that cannot reach the server's socket.
	network, address := pgconn.NetworkAddress(server.Host, server.Port)
	host, serverPort, err := net.SplitHostPort(newRelay(t, network, address).host)
	require.NoError(t, err)
	port, err := FreePort()
	require.NoError(t, err)
	dir := Dir(t)
	users, settings := filepath.Join(dir, "users.txt"), filepath.Join(dir, "pgbouncer.ini")
	lines := []string{
		"[databases]", fmt.Sprintf("%s = host=%s port=%s %s", server.Database, host, serverPort, pooling.Entry),
		"[pgbouncer]", "listen_addr = 127.0.0.1", "listen_port = " + port, "unix_socket_dir =", "default_pool_size = 100",
		"auth_type = scram-sha-256", "auth_file = " + users,
	}
	if !pooling.AuthFileOnly {
		lines = append(lines, "auth_user = "+user)
	}
	if os.Geteuid() == 0 {
		lines = append(lines, "user = nobody")
	}
	require.NoError(t, os.WriteFile(users, fmt.Appendf(nil, "%q %q\n", user, password), 0o600))
	require.NoError(t, os.WriteFile(settings, []byte(strings.Join(append(lines, pooling.Settings...), "\n")+"\n"), 0o600))

	through := (&url.URL{
		Scheme: "postgres", User: url.UserPassword(user, password), Host: "127.0.0.1:" + port, Path: server.Database, RawQuery: "sslmode=disable",
	}).String()
	require.NoError(t, Daemon(exec.CommandContext(t.Context(), findPgBouncer(t), settings), dir, func() error {
		conn, err := pgconn.Connect(t.Context(), through)
		if err != nil {
			return err
		}
		return conn.Close(t.Context())
	}))
	return through
}

// findPgBouncer returns the program that is installed, or else the one that scripts/setup has unpacked.
func findPgBouncer(t testing.TB) string {
	candidates := []string{"pgbouncer", "/usr/sbin/pgbouncer"}
	dir, err := os.Getwd()
	require.NoError(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) { // a test runs in its package's folder
		candidates = append(candidates, filepath.Join(dir, ".tools/pgbouncer/usr/sbin/pgbouncer"))
	}
	for _, candidate := range candidates {
		if program, err := exec.LookPath(candidate); err == nil {
			return program
		}
	}
	require.FailNow(t, "PgBouncer is not installed: run `scripts/setup servers`, or put pgbouncer on PATH")
	return ""
}
