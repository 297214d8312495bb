package testbed

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/ownserver"
)

// Fate is what becomes of the old primary in a failover.
type Fate string

// The fates of an old primary.
const (
	// Dies is an immediate shutdown, which closes its connections.
	Dies Fate = "dies"
	// TurnsReadOnly keeps its connections. New transactions cannot write, and the commits of open ones never return.
	TurnsReadOnly Fate = "turns read-only"
	// Hangs keeps its connections and accepts new ones, but answers nothing.
	Hangs Fate = "hangs"
	// BecomesStandby is a restart as a standby.
	BecomesStandby Fate = "becomes a standby"
)

// Replicated is a PostgreSQL primary that can fail over to a streaming standby, any number of times. Its address stays
// the same, and leads to each new primary. Its database postgres is empty. Use it from one goroutine at a time.
type Replicated struct {
	t                     testing.TB
	dir                   string
	args                  []string
	address               *Relay
	primary, standby, old *node
	nodes                 int
	detached              bool
}

// node is one server, with an address of its own.
type node struct {
	*ownserver.Postgres
	dir     string
	address *Relay
}

// NewReplicated starts a primary. args are further arguments for postgres, on every node.
func NewReplicated(t testing.TB, args ...string) *Replicated {
	t.Helper()
	r := &Replicated{t: t, dir: Dir(t), args: slices.Concat(postgresArgs(), args)}
	// Under root the servers run as another user, and a standby must reach its primary's socket.
	require.NoError(t, os.Chmod(r.dir, 0o711)) //nolint:gosec // it is a folder
	r.primary = r.newNode()
	empty, err := shared("initdb")
	require.NoError(t, err)
	require.NoError(t, copyFolder(empty, r.primary.dir))
	require.NoError(t, r.primary.Start(t.Context()))
	r.address = newRelay(t, "tcp", r.primary.address.host)
	return r
}

func (r *Replicated) newNode() *node {
	r.nodes++
	dir := filepath.Join(r.dir, fmt.Sprint(r.nodes))
	server, err := ownserver.NewPostgres(dir)
	require.NoError(r.t, err)
	server.Args = slices.Clone(r.args)
	r.t.Cleanup(func() { require.NoError(r.t, server.Crash(context.Background())) })
	return &node{server, dir, newRelay(r.t, "unix", server.Socket())}
}

// URL is DatabaseURL for the database postgres.
func (r *Replicated) URL() string { return r.DatabaseURL("postgres") }

// DatabaseURL has the address that follows the primary.
func (r *Replicated) DatabaseURL(database string) string { return urlAt(r.address.host, database) }

// BothHostsURL names the present primary and then its standby, each by its own address.
func (r *Replicated) BothHostsURL(database string) string {
	r.AddStandby()
	return urlAt(r.primary.address.host+","+r.standby.address.host, database)
}

func urlAt(hosts, database string) string {
	return "postgres://sluice@" + hosts + "/" + database + "?sslmode=disable"
}

// Primary returns the server that is the primary now.
func (r *Replicated) Primary() *ownserver.Postgres { return r.primary.Postgres }

// AddStandby gives the primary a synchronous standby, unless it has one. It first removes the old primary of the last failover.
func (r *Replicated) AddStandby() {
	r.t.Helper()
	if r.standby != nil {
		return
	}
	if r.old != nil {
		require.NoError(r.t, r.old.Crash(r.t.Context()))
		require.NoError(r.t, os.RemoveAll(r.old.dir))
		r.old.address.Thaw()
	}
	r.standby = r.newNode()
	r.copyPrimary(r.standby.dir)
	r.standby.Args = append(r.standby.Args, "-c", "primary_conninfo=user=sluice port=5432 host="+r.primary.dir)
	r.startAsStandby(r.standby)
	r.until(r.primary, `select exists (select from pg_stat_replication where state = 'streaming')`)
	// The checkpointer is the process that makes commits wait, so a checkpoint shows that it has read the setting.
	r.exec(r.primary, `alter system set synchronous_standby_names = '*'`, `select pg_reload_conf()`)
	r.until(r.primary, `select exists (select from pg_stat_replication where sync_state = 'sync')`)
	// This commit returns once the standby has it, and with it every earlier one.
	r.exec(r.primary, `checkpoint`, `select pg_logical_emit_message(true, 'testbed', '')`)
}

func (r *Replicated) copyPrimary(to string) {
	psql, err := ownserver.Psql()
	require.NoError(r.t, err)
	output, err := exec.CommandContext(r.t.Context(), filepath.Join(filepath.Dir(psql), "pg_basebackup"), "--dbname", r.primary.URL(),
		"--pgdata", to, "--checkpoint=fast", "--no-sync", "--no-manifest").CombinedOutput()
	require.NoError(r.t, err, string(output))
	require.NoError(r.t, os.Remove(filepath.Join(to, filepath.Base(r.primary.Socket())+".lock"))) // it names the primary's process
	info, err := os.Stat(r.primary.dir)
	require.NoError(r.t, err)
	owner, ok := info.Sys().(*syscall.Stat_t)
	require.True(r.t, ok)
	require.NoError(r.t, filepath.WalkDir(to, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, int(owner.Uid), int(owner.Gid)) //nolint:gosec // the folder is the test's own
	}))
}

func (r *Replicated) startAsStandby(n *node) {
	signal := filepath.Join(n.dir, "standby.signal")
	require.NoError(r.t, os.WriteFile(signal, nil, 0o600))
	require.NoError(r.t, os.Chmod(signal, 0o666)) //nolint:gosec // the cluster's owner opens it for writing
	require.NoError(r.t, n.Start(r.t.Context()))
}

// DetachStandby stops the replication, so that the next failover loses the commits from now on, as an asynchronous standby can.
func (r *Replicated) DetachStandby() {
	r.t.Helper()
	r.AddStandby()
	r.exec(r.standby, `select pg_promote()`)
	r.exec(r.primary, `alter system reset synchronous_standby_names`, `select pg_reload_conf()`)
	r.detached = true
}

// Failover is Demote and then Promote. It loses no commit that a client was told of. The primary must be running.
func (r *Replicated) Failover(fate Fate) {
	r.t.Helper()
	r.Demote(fate)
	r.Promote()
}

// Demote has the primary meet its fate. There is then no primary until Promote.
func (r *Replicated) Demote(fate Fate) {
	r.t.Helper()
	r.AddStandby()
	switch fate {
	case TurnsReadOnly:
		r.exec(r.primary, `alter system set default_transaction_read_only = on`, `select pg_reload_conf()`)
		r.until(r.primary, `select current_setting('transaction_read_only')::bool`)
	case Hangs:
		r.primary.address.Freeze()
		require.NoError(r.t, r.primary.Crash(r.t.Context()))
	case Dies:
		require.NoError(r.t, r.primary.Crash(r.t.Context()))
	case BecomesStandby:
		require.NoError(r.t, r.primary.Crash(r.t.Context()))
		r.startAsStandby(r.primary)
	}
}

// Promote makes the standby the primary, and moves the address to it. Open connections stay where they are.
func (r *Replicated) Promote() {
	r.t.Helper()
	if !r.detached {
		r.exec(r.standby, `select pg_promote()`)
	}
	r.old, r.primary, r.standby, r.detached = r.primary, r.standby, nil, false
	r.address.Redirect("tcp", r.primary.address.host)
}

func (r *Replicated) exec(n *node, statements ...string) {
	ctx, cancel := context.WithTimeout(r.t.Context(), Patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, n.URL())
	require.NoError(r.t, err)
	defer conn.Close(ctx)
	for _, statement := range statements {
		_, err := conn.Exec(ctx, statement)
		require.NoError(r.t, err, statement)
	}
}

func (r *Replicated) until(n *node, query string) {
	conn, err := pgx.Connect(r.t.Context(), n.URL())
	require.NoError(r.t, err)
	defer conn.Close(r.t.Context())
	Until(r.t, query, func() (done bool) {
		require.NoError(r.t, conn.QueryRow(r.t.Context(), query).Scan(&done))
		return done
	})
}
