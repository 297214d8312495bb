package drill

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/feature/pipelines/pipelinetest"
	"github.com/sluice/sluice/internal/platform/ownserver"
	"github.com/sluice/sluice/internal/testbed"
)

// source is the server that a pipeline follows.
type source struct {
	*pipelinetest.Source
	name        string
	start, kill func() error
	// readers is a query that counts the connections which are reading the server's log.
	readers string
	// starting is the server's start, which runs beside the other faults.
	starting errgroup.Group
	// crashes counts the kills, and hits counts those that came while the log was being read.
	crashes, hits int
}

// startSources starts both servers in the background. The function that it returns waits for them.
func startSources(t *testing.T) (await func() [2]*source) {
	postgres, err := ownserver.NewPostgres(filepath.Join(testbed.Dir(t), "postgres"))
	require.NoError(t, err)
	postgres.Args = []string{"-c", "fsync=off", "-c", "wal_level=logical", "-c", "max_wal_size=64MB"}
	var (
		mariaDB *testbed.MariaDB
		both    errgroup.Group
	)
	both.Go(func() error { return postgres.Start(t.Context()) })
	both.Go(func() (err error) {
		if mariaDB, err = testbed.NewMariaDB(append(testbed.BinlogArgs(), testbed.DurableArgs()...)...); err != nil {
			return err
		}
		return mariaDB.Start()
	})
	t.Cleanup(func() { require.NoError(t, errors.Join(both.Wait(), postgres.Crash(context.Background()))) })

	return func() [2]*source {
		require.NoError(t, both.Wait())
		server := pipelinetest.At(t, connection.MySQL, mariaDB.URL)
		server.Exec(`create database crm`)
		require.NoError(t, server.DB.Close()) // closing it after a crash would fail
		sources := [2]*source{{
			Source: pipelinetest.At(t, connection.Postgres, postgres.URL()), name: "PostgreSQL",
			start: func() error { return restartKilled(postgres) }, kill: func() error { return killPostgres(t.Context(), postgres) },
			readers: `select count(*) from pg_stat_replication`,
		}, {
			Source: pipelinetest.At(t, connection.MySQL, mariaDB.URL+"crm"), name: "MariaDB",
			start: mariaDB.Start, kill: func() error { mariaDB.Kill(); return nil },
			readers: `select count(*) from information_schema.processlist where command = 'Binlog Dump'`,
		}}
		t.Cleanup(func() { require.NoError(t, errors.Join(sources[0].starting.Wait(), sources[1].starting.Wait())) })
		return sources
	}
}

// killPostgres sends SIGKILL to a server and to its children, which would otherwise go on with their statements.
func killPostgres(ctx context.Context, server *ownserver.Postgres) error {
	conn, err := pgx.Connect(ctx, server.URL())
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	var postmaster int
	if err := conn.QueryRow(ctx, `select split_part(pg_read_file('postmaster.pid'), e'\n', 1)::int`).Scan(&postmaster); err != nil {
		return err
	}
	// A stopped postmaster reaps no child, so no other process can take a child's pid before the kill.
	if err := syscall.Kill(postmaster, syscall.SIGSTOP); err != nil {
		return err
	}
	var children []int
	err = conn.QueryRow(ctx, `select array(select pid from pg_stat_activity)`).Scan(&children)
	for _, pid := range children {
		_ = syscall.Kill(pid, syscall.SIGKILL) // it may have exited
	}
	return errors.Join(err, syscall.Kill(postmaster, syscall.SIGKILL))
}

// restartKilled tries until the killed processes are gone. PostgreSQL does not start while any has its shared memory.
func restartKilled(server *ownserver.Postgres) error {
	ctx, cancel := context.WithTimeout(context.Background(), testbed.Patience)
	defer cancel()
	for {
		if err := server.Start(ctx); err == nil || ctx.Err() != nil {
			return err
		}
		<-time.After(50 * time.Millisecond)
	}
}

func (s *source) followed(ctx context.Context) bool {
	var readers int
	return s.DB.QueryRowContext(ctx, s.readers).Scan(&readers) == nil && readers > 0
}

// crashSource waits for a reader of the log the first time, so that a short drill is sure to hit one. Later crashes also
// find a pipeline that is connecting, or that is far behind.
func crashSource(i int) harm {
	return func(w *world, f fault) string {
		s := w.sources[i]
		require.NoError(w.t, s.starting.Wait())
		var followed bool
		testbed.Until(w.t, "a pipeline follows "+s.name, func() bool {
			if followed = s.followed(w.t.Context()); !followed && s.hits == 0 {
				w.heal(time.Now())
			}
			return followed || s.hits > 0
		})
		require.NoError(w.t, s.kill())
		if s.crashes++; followed {
			s.hits++
		}
		s.starting.Go(func() error {
			<-time.After(f.lasts / 2)
			return s.start()
		})
		return fmt.Sprintf("kill -9 the source %s, and start it after %s", s.name, f.lasts/2)
	}
}
