// Package pipelinetest has real sources for the tests of pipelines, and a random workload on them.
package pipelinetest

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/testbed"
)

// Source is a database of a test's own.
type Source struct {
	t      testing.TB
	Driver connection.Driver
	URL    string
	DB     *sql.DB
}

// Drivers are those that a pipeline can follow.
func Drivers() []connection.Driver { return []connection.Driver{connection.Postgres, connection.MySQL} }

// New makes an empty one, on a server whose log can be followed.
func New(t testing.TB, driver connection.Driver) *Source {
	if driver == connection.MySQL {
		return At(t, driver, testbed.BinlogURL(t))
	}
	return At(t, driver, testbed.LogicalURL(t))
}

// At connects to one.
func At(t testing.TB, driver connection.Driver, url string) *Source {
	if driver == connection.MySQL {
		return &Source{t, driver, url, testbed.OpenMySQL(t, url)}
	}
	return &Source{t, driver, url, testbed.Open(t, url).DB}
}

// Exec runs statements.
func (s *Source) Exec(statements string) {
	s.t.Helper()
	_, err := s.DB.ExecContext(s.t.Context(), statements)
	require.NoError(s.t, err)
}

// Pick is the first for PostgreSQL, and the second for MySQL.
func (s *Source) Pick(postgres, mysql string) string {
	if s.Driver == connection.MySQL {
		return mysql
	}
	return postgres
}

// Series is a table of the numbers from 1, in its column seq.
func (s *Source) Series(n int) string {
	const thousand = `(with recursive r (i) as (select 0 union all select i + 1 from r where i < 999) select i from r)`
	return fmt.Sprintf(s.Pick("generate_series(1, %d) seq",
		"(select a.i * 1000 + b.i + 1 as seq from "+thousand+" a, "+thousand+" b where a.i * 1000 < %d and a.i * 1000 + b.i < %[1]d) series"), n)
}

// Rows returns a result's rows, sorted, each as its values with | between them.
func Rows(t testing.TB, db *sql.DB, query string) []string {
	t.Helper()
	all, err := rowsOf(t.Context(), db, query)
	require.NoError(t, err, query)
	return all
}

func rowsOf(ctx context.Context, db *sql.DB, query string) (all []string, err error) {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	for err == nil && rows.Next() {
		cells, into, texts := make([]sql.NullString, len(names)), make([]any, len(names)), make([]string, len(names))
		for i := range cells {
			into[i] = &cells[i]
		}
		err = rows.Scan(into...)
		for i, cell := range cells {
			if texts[i] = cell.String; !cell.Valid {
				texts[i] = "NULL"
			}
		}
		all = append(all, strings.Join(texts, "|"))
	}
	if err != nil {
		return nil, err
	}
	slices.Sort(all)
	return all, rows.Err()
}

// Items is a table that a random workload changes. One row in ten has a body that PostgreSQL keeps out of line.
type Items struct {
	*Source
	rows int
	// Crashes says that the server is down now and then, so that Churn waits for it where it would fail the test.
	Crashes bool
}

// NewItems makes the table items.
func NewItems(s *Source, rows int) Items {
	s.Exec(`create table items (id bigint primary key, n int, name varchar(40), body text);` +
		s.Pick(`alter table items alter body set storage external;`, ``) +
		`insert into items select seq * 2, 0, concat('row ', seq), case when seq % 10 = 0 then repeat(md5(concat(seq)), 100) end from ` + s.Series(rows))
	return Items{Source: s, rows: rows}
}

// Churn inserts, updates, moves and deletes rows, in transactions of which some roll back, until stop is called.
func (it Items) Churn(seed uint64, pause time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(it.t.Context())
	var writers sync.WaitGroup
	for writer := range uint64(2) {
		writers.Go(func() {
			random, pace := rand.New(rand.NewPCG(seed, writer)), time.NewTicker(pause) //nolint:gosec // seeded
			defer pace.Stop()
			for ctx.Err() == nil {
				it.transact(context.WithoutCancel(ctx), random)
				<-pace.C
			}
		})
	}
	stop = func() { cancel(); writers.Wait() }
	it.t.Cleanup(stop)
	return stop
}

func (it Items) transact(ctx context.Context, random *rand.Rand) {
	tx, err := it.DB.BeginTx(ctx, nil)
	if err != nil {
		assert.True(it.t, it.Crashes, "begin a transaction: %v", err)
		return
	}
	defer tx.Rollback() //nolint:errcheck // it may have committed
	// Half of the changes are to a few rows, so that they meet in a batch.
	id := func() int { return random.IntN([]int{60, 2 * it.rows}[random.IntN(2)]) }
	for range 1 + random.IntN(6) {
		a, n := id(), random.IntN(1_000_000)
		_, err := tx.ExecContext(ctx, []string{
			fmt.Sprintf(`insert into items (id, n, name, body) values (%d, %d, 'new', repeat('%[2]d ', %d))`, a, n, 1+500*random.IntN(2)),
			fmt.Sprintf(`update items set n = n + 1 where id between %d and %d`, a, a+random.IntN(30)),
			fmt.Sprintf(`update items set name = 'é%d', body = repeat('%[1]d', 600) where id = %d`, n, a),
			fmt.Sprintf(`update items set id = %d where id = %d`, id(), a),
			fmt.Sprintf(`delete from items where id = %d`, a),
		}[random.IntN(5)])
		if err != nil { // a key that is taken, or a deadlock
			return
		}
	}
	if random.IntN(10) > 0 {
		_ = tx.Commit() // the source is the truth either way
	}
}

// AwaitCopy waits until a table of the target has the same rows.
func (it Items) AwaitCopy(target *sql.DB, table string) {
	it.t.Helper()
	it.AwaitEqual(`id, n, name, md5(body)`, "items", target, table)
}

// AwaitEqual waits until a table of the target has the same rows as one of the source, in some columns.
func (s *Source) AwaitEqual(columns, from string, target *sql.DB, to string) {
	s.t.Helper()
	want := Rows(s.t, s.DB, `select `+columns+` from `+from)
	require.NotEmpty(s.t, want)
	assert.EventuallyWithT(s.t, func(c *assert.CollectT) {
		got, err := rowsOf(s.t.Context(), target, `select `+columns+` from `+to)
		require.NoError(c, err)
		for i := range min(len(got), len(want)) {
			if got[i] != want[i] {
				require.Equal(c, want[i], got[i])
			}
		}
		require.Zero(c, len(got)-len(want), "the surplus of rows")
	}, testbed.Patience, 200*time.Millisecond, "%s is not equal to its source", to)
}
