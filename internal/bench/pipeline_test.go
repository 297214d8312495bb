package bench

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/feature/pipelines/pipelinetest"
	"github.com/sluice/sluice/internal/testbed"
)

const (
	ordersTable = `create table orders (id bigint primary key, customer int, amount numeric(12,2), placed timestamp(6), note varchar(200));`
	fillOrders  = `insert into orders select seq, seq % 5000, seq / 7.0, timestamp '2026-01-01 00:00:00', concat('order ', seq, ' ', md5(concat(seq))) from `
	ordersSum   = `select concat(count(*), ' ', sum(id), ' ', sum(customer)) from `
)

// pipelineSite has a pipeline from a source's orders to Sluice's own database.
func pipelineSite(b *testing.B, source *pipelinetest.Source, more string) *testbed.Site {
	site := testbed.NewSite(b).With("SLUICE_SECRET_SHOP=" + source.URL)
	site.Apply(0, fmt.Sprintf(`{kind: Connection, name: shop, spec: {driver: %s, url: "${secret:SHOP}"}}`, source.Driver),
		`{kind: Pipeline, name: p, spec: {source: shop, tables: [{from: orders}]`+more+`}}`)
	b.Cleanup(func() { // or its slot would keep the other rounds' WAL
		if source.Driver == connection.Postgres {
			_, _ = source.DB.Exec(`select pg_drop_replication_slot(slot_name) from pg_replication_slots where not active`)
		}
	})
	return site
}

// runPipeline times the whole command, and checks its result.
func runPipeline(b *testing.B, site *testbed.Site, source *pipelinetest.Source) (seconds, megabytes float64) {
	testbed.Exec(b, site.DB, `checkpoint`)
	start := time.Now()
	process := site.Start("run", "pipeline/p")
	megabytes, seconds = process.PeakMegabytes(), time.Since(start).Seconds()
	require.Zero(b, process.Wait().Status, process.Wait())
	require.Equal(b, pipelinetest.Rows(b, source.DB, ordersSum+"orders"), pipelinetest.Rows(b, site.DB.DB, ordersSum+"p.orders"))
	return seconds, megabytes
}

// bareTarget is a database with the same table, beside Sluice's.
func bareTarget(b *testing.B) (string, *bun.DB) {
	url := testbed.EmptyDatabaseURL(b)
	db := testbed.Open(b, url)
	testbed.Exec(b, db, ordersTable+`checkpoint`)
	return url, db
}

func BenchmarkPipelineSnapshot(b *testing.B) {
	source := pipelinetest.New(b, connection.Postgres)
	source.Exec(ordersTable + fillOrders + source.Series(1_000_000))
	source.Exec(`vacuum analyze orders`)
	measure(b, *rounds, func() figures {
		url, _ := bareTarget(b)
		start := time.Now()
		reader, writer := io.Pipe()
		var both errgroup.Group
		for url, transfer := range map[string]func(*pgconn.PgConn) error{
			source.URL: func(conn *pgconn.PgConn) error {
				buffered := bufio.NewWriterSize(writer, 64<<10)
				_, err := conn.CopyTo(b.Context(), buffered, `copy orders to stdout`)
				return writer.CloseWithError(errors.Join(err, buffered.Flush()))
			},
			url: func(conn *pgconn.PgConn) error {
				_, err := conn.CopyFrom(b.Context(), reader, `copy orders from stdin`)
				return err
			},
		} {
			conn, err := pgconn.Connect(b.Context(), url)
			require.NoError(b, err)
			both.Go(func() error { return errors.Join(transfer(conn), conn.Close(b.Context())) })
		}
		require.NoError(b, both.Wait())
		piped := time.Since(start).Seconds()
		seconds, megabytes := runPipeline(b, pipelineSite(b, source, ""), source)
		return figures{"s": seconds, "of-piped-COPY": seconds / piped, "MB": megabytes}
	})
}

// BenchmarkPipelineCatchUp has 200,000 changes: 60% inserts, 30% updates and 10% deletes, in transactions of 100.
func BenchmarkPipelineCatchUp(b *testing.B) {
	measure(b, *rounds, func() figures {
		source := pipelinetest.New(b, connection.Postgres)
		source.Exec(ordersTable + fillOrders + source.Series(100_000) + `; create publication native for table orders`)
		site := pipelineSite(b, source, "")
		site.Run(0, "run", "pipeline/p")
		_, native := bareTarget(b)
		config, err := pgconn.ParseConfig(source.URL)
		require.NoError(b, err)
		require.NoError(b, os.Chmod(filepath.Dir(config.Host), 0o711)) // under root, the servers run as another user
		testbed.Exec(b, native, `create subscription ? connection ? publication native`, bun.Ident(config.Database),
			fmt.Sprintf("host=%s user=%s dbname=%s", config.Host, config.User, config.Database))
		testbed.UntilSQL(b, native, `select bool_and(srsubstate = 'r') from pg_subscription_rel`)
		testbed.Exec(b, native, `alter subscription ? disable`, bun.Ident(config.Database))
		testbed.UntilSQL(b, native, `select pid is null from pg_stat_subscription where subname = ?`, config.Database)

		source.Exec(`do $$ begin for n in 0 .. 1999 loop ` + fillOrders + `generate_series(100001 + n * 60, 100060 + n * 60) seq;
			update orders set customer = customer + 1 where id between n * 40 + 1 and n * 40 + 30;
			delete from orders where id between n * 40 + 31 and n * 40 + 40; commit; end loop; end $$`)
		seconds, megabytes := runPipeline(b, site, source)

		// From when its worker is there: the launcher may take seconds to start it.
		testbed.Exec(b, native, `checkpoint`)
		testbed.Exec(b, native, `alter subscription ? enable`, bun.Ident(config.Database))
		testbed.UntilSQL(b, native, `select pid is not null from pg_stat_subscription where subname = ?`, config.Database)
		start := time.Now()
		testbed.UntilSQL(b, native, `select exists (select from orders where id = 220000)`)
		subscribed := time.Since(start).Seconds()
		testbed.Exec(b, native, `drop subscription ?`, bun.Ident(config.Database))
		return figures{"s": seconds, "of-a-subscription": seconds / subscribed, "MB": megabytes}
	})
}

func eachSource(b *testing.B, benchmark func(*testing.B, *pipelinetest.Source)) {
	for _, driver := range pipelinetest.Drivers() {
		b.Run(string(driver), func(b *testing.B) {
			source := pipelinetest.New(b, driver)
			source.Exec(ordersTable)
			benchmark(b, source)
		})
	}
}

func BenchmarkPipelineMillionRowTransaction(b *testing.B) {
	eachSource(b, func(b *testing.B, source *pipelinetest.Source) {
		measure(b, 1, func() figures {
			site := pipelineSite(b, source, "")
			site.Run(0, "run", "pipeline/p")
			source.Exec(fillOrders + source.Series(1_000_000))
			seconds, megabytes := runPipeline(b, site, source)
			return figures{"s": seconds, "MB": megabytes}
		})
	})
}

// BenchmarkPipelineLag times 200 rows, 20 a second, from before their commit until the target shows them.
func BenchmarkPipelineLag(b *testing.B) {
	eachSource(b, func(b *testing.B, source *pipelinetest.Source) {
		measure(b, 1, func() figures {
			site := pipelineSite(b, source, ", continuous: true")
			up := site.Start("up", "--listen", "127.0.0.1:0")
			testbed.UntilSQL(b, site.DB, `select position <> '' from sluice.pipeline`)
			var lags []float64
			pace := time.NewTicker(50 * time.Millisecond)
			defer pace.Stop()
			for id := range 200 {
				start := time.Now()
				source.Exec(fmt.Sprintf(`insert into orders (id) values (%d)`, id))
				testbed.UntilSQL(b, site.DB, `select exists (select from p.orders where id = ?)`, id)
				lags = append(lags, time.Since(start).Seconds()*1000)
				<-pace.C
			}
			up.Signal(syscall.SIGTERM)
			up.Wait()
			return figures{"median-ms": median(lags), "worst-ms": slices.Max(lags)}
		})
	})
}
