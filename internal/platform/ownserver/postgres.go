package ownserver

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"
)

const superuser = "sluice"

// Postgres is a PostgreSQL cluster in a folder.
type Postgres struct {
	server
	dir string

	// Args are further arguments for postgres.
	Args []string
}

// NewPostgres returns the cluster in dir, whether or not it exists yet.
func NewPostgres(dir string) (*Postgres, error) {
	sockets, err := socketDir(dir)
	return &Postgres{dir: dir, server: server{
		name:    "PostgreSQL",
		socket:  filepath.Join(sockets, ".s.PGSQL.5432"),
		pidFile: filepath.Join(dir, "postmaster.pid"),
		logFile: dir + ".log",
	}}, err
}

// Socket is the path at which the server listens.
func (p *Postgres) Socket() string { return p.socket }

// URL is the address of the database that holds Sluice's tables.
func (p *Postgres) URL() string { return p.DatabaseURL("postgres") }

// DatabaseURL is the address of one of the cluster's databases.
func (p *Postgres) DatabaseURL(database string) string {
	// libpq reads a + as itself, and a / needs no escape.
	host := strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(filepath.Dir(p.socket)))
	return fmt.Sprintf("postgres://%s@/%s?host=%s&port=5432", superuser, database, host)
}

// Start returns once the server is ready, having made the cluster and started it where needed.
func (p *Postgres) Start(ctx context.Context) error {
	if !p.alive() {
		if err := p.launchCluster(); err != nil {
			return err
		}
	}
	return p.await(ctx, func() error {
		conn, err := pgx.Connect(ctx, p.URL())
		if err != nil {
			return err
		}
		return conn.Close(ctx)
	})
}

// Stop shuts the server down cleanly.
func (p *Postgres) Stop(ctx context.Context) error { return p.stop(ctx, syscall.SIGINT) }

// Crash shuts the server down immediately, for tests. The next start recovers from the WAL.
func (p *Postgres) Crash(ctx context.Context) error { return p.stop(ctx, syscall.SIGQUIT) }

func (p *Postgres) launchCluster() error {
	if _, err := os.Stat(p.dir); errors.Is(err, fs.ErrNotExist) {
		if err := p.create(); err != nil {
			return err
		}
	}
	major, err := os.ReadFile(filepath.Join(p.dir, "PG_VERSION"))
	if err != nil {
		return fmt.Errorf("%s is not a PostgreSQL cluster (%w): move it away, or choose another SLUICE_DATA_DIR", p.dir, err)
	}
	bin, err := postgresBin(strings.TrimSpace(string(major)))
	if err != nil {
		return err
	}
	// The socket's folder is relative to the cluster, where the server works.
	args := append([]string{"-k", ".", "-p", "5432", "-c", "listen_addresses=", "-c", "unix_socket_permissions=0700"}, p.Args...)
	return inCluster(p.dir, detached(filepath.Join(bin, "postgres"), args...), p.launch)
}

// create runs initdb in a temporary folder and renames that, so that the cluster is either complete or absent.
func (p *Postgres) create() error {
	bin, err := postgresBin("")
	if err != nil {
		return err
	}
	fresh, err := os.MkdirTemp(filepath.Dir(p.dir), "initdb-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(fresh)
	if os.Geteuid() == 0 {
		if err := chownToUser(fresh); err != nil {
			return err
		}
	}
	initdb := detached(filepath.Join(bin, "initdb"), "--username", superuser, "--encoding", "UTF8", "--locale", "C",
		"--auth-local", "trust", "--auth-host", "reject")
	err = inCluster(fresh, initdb, func(cmd *exec.Cmd) error {
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("initdb: %w\n%s", err, output)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return os.Rename(fresh, p.dir)
}

// chownToUser hands dir to an ordinary user, since PostgreSQL refuses to run as root.
func chownToUser(dir string) error {
	for _, name := range []string{"postgres", "nobody"} {
		if account, err := user.Lookup(name); err == nil {
			uid, _ := strconv.Atoi(account.Uid) // decimal on Linux and macOS
			gid, _ := strconv.Atoi(account.Gid)
			return os.Chown(dir, uid, gid)
		}
	}
	return errors.New("PostgreSQL does not run as root, and there is no user postgres or nobody: run Sluice as another user")
}

// inCluster points cmd at the cluster in dir and calls run. Under root the program runs as the cluster's owner, who
// cannot enter the folders above it, so it is handed the cluster as an open file.
func inCluster(dir string, cmd *exec.Cmd, run func(*exec.Cmd) error) error {
	if os.Geteuid() == 0 {
		if runtime.GOOS != "linux" {
			return errors.New("PostgreSQL does not run as root: run Sluice as an ordinary user")
		}
		cluster, err := os.Open(dir)
		if err != nil {
			return err
		}
		defer cluster.Close()
		info, err := cluster.Stat()
		if err != nil {
			return err
		}
		uid, gid := owner(info)
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)} //nolint:gosec // from a stat
		cmd.ExtraFiles = []*os.File{cluster}
		dir = "/proc/self/fd/3"
	}
	cmd.Args = append(cmd.Args, "-D", dir)
	return run(cmd)
}
