package pipeline_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/feature/pipelines/pipelinetest"
)

var postgresSeed = flag.Uint64("postgres-seed", 1, "the seed of the random statements on a PostgreSQL source")

// In these statements @ is a table's name, <t> the table in any spelling, <k> a key, <v> any number, and <p> the place of one of
// four partitions. Many fail, such as the drop of a partition that is not there, and those count for nothing.
var (
	randomWrites = []string{
		`insert into <t> (id, n, note) select <k>, <v>, repeat(md5('<v>'), 200) on conflict do nothing`,
		`insert into <t> (id, n, mood) select i, i, enum_last(null::@_mood) from generate_series(<k>, <k> + 6) i on conflict do nothing`,
		`update <t> set n = <v> where id % 3 = <p>`,
		`update <t> set id = <k> + 1 where id = <k>`,
		`update <t> set moods = enum_range(null::@_mood) where id > <k>`,
		`update <t> set extra = <v> where id < <k>`,
		`delete from <t> where id between <k> and <k> + 3`,
		`with gone as (delete from <t> where id = <k> returning id) insert into <t> (id, n) select id, 0 from gone`,
	}
	// survivable must not stop a table.
	survivable = []string{
		`truncate <t>`,
		`alter table <t> add if not exists extra int`,
		`alter table <t> add column c<v> int default <v>`,
		`alter table <t> add r<v> float8 default random()`,
		`alter table <t> add g<v> int generated always as (id * 2) stored`,
		`alter table <t> alter column n set data type int using n + 1`,
		`alter table <t> alter note type text using upper(note)`,
		`alter table <t> alter n set default <v>`,
		// From version 18, this stops a table that has a generated column.
		`do $$ begin if current_setting('server_version_num')::int < 180000 then alter table <t> replica identity full; end if; end $$`,
		`alter table <t> rename to @_away; alter table @_away rename to @`,
		`alter type @_mood add value 'm<p>'`,
		`alter type @_mood rename value 'm<p>' to 'was <v>'`,
		`cluster <t> using @_pkey`,
	}
	survivableOnPartitions = []string{
		`create table @_<p> partition of <t> for values from (<p>0) to (<p>0 + 10)`,
		`create table @_<p> (like <t> including generated including defaults); insert into @_<p> (id, n) values (<p>5, <v>);
			alter table <t> attach partition @_<p> for values from (<p>0) to (<p>0 + 10)`,
		`alter table <t> attach partition @_<p> for values from (<p>0) to (<p>0 + 10)`,
		`alter table <t> detach partition @_<p>`,
		`drop table @_<p>`,
		`truncate only @_<p>`,
		`update @_<p> set n = <v>`,
		`alter table @_<p> set unlogged; update @_<p> set n = <v>; alter table @_<p> set logged`,
	}
	// stopping may.
	stopping = []string{
		`alter table <t> drop column extra`,
		`alter table <t> drop n, add n int`,
		`alter table <t> rename card to pan`,
		`alter table <t> rename pan to card`,
		`alter table <t> add card text`,
		`alter table <t> drop card`,
		`alter table <t> rename note to x; alter table <t> rename card to note; alter table <t> rename x to card`,
		`alter table <t> alter n type bigint`,
		`alter table <t> alter n type int`,
		`alter table <t> drop constraint @_pkey, add primary key (id)`,
		`alter table @_<p> set unlogged`,
		`create table @_child () inherits (<t>); insert into @_child (id) values (1000)`,
		`create table @_next (like <t> including all); drop table <t>; alter table @_next rename to @`,
		`do $$ begin execute format('alter publication %s drop table @', ` + publication + `); end $$`,
		`do $$ begin execute format('alter publication %s add table @', ` + publication + `); end $$`,
	}
)

// randomSource changes tables at random. Those whose names begin with p are partitioned.
type randomSource struct {
	*site
	random *rand.Rand
	// history has the statements that have succeeded, by table.
	history map[string][]string
}

func (r *randomSource) pick(choices ...string) string { return choices[r.random.IntN(len(choices))] }

func (r *randomSource) create(table string) {
	partitioning, partitions := "", ""
	if table[0] == 'p' {
		partitioning = `partition by range (id)`
		partitions = `create table @_0 partition of @ for values from (0) to (10); create table @_1 partition of @ for values from (10) to (20);
			create table @_rest partition of @ default;`
	}
	r.execOn(table, `drop table if exists @, @_0, @_1, @_2, @_3, @_child cascade; drop type if exists @_mood cascade;
		create type @_mood as enum ('m0', 'm1'); create domain @_moods as @_mood[];
		create table @ (id int constraint @_pkey primary key, n int, note text, card text default 'secret', mood @_mood, moods @_moods) `+partitioning+`;
		alter table @ alter note set storage external;`+partitions+`insert into @ (id, n, mood) select i, i, 'm0' from generate_series(0, 19, 2) i`)
	r.history[table] = nil
}

// try runs a statement in a random spelling, and reports whether it has succeeded.
func (r *randomSource) try(table, statement string) bool {
	statement = strings.NewReplacer(
		"@", table, "<t>", r.pick(table, `"`+table+`"`, "PUBLIC."+strings.ToUpper(table), "/* x */ public . "+table, "-- x\n"+table),
		"<k>", strconv.Itoa(r.random.IntN(20+20*r.random.IntN(2))), "<v>", strconv.Itoa(r.random.IntN(100_000)), "<p>", strconv.Itoa(r.random.IntN(4)),
	).Replace(statement)
	statement = fmt.Sprintf(r.pick(`%s`, `%s`, `do $do$ begin execute $x$%s$x$; end $do$`, `do $do$ begin %s; exception when division_by_zero then end $do$`), statement)
	_, err := r.source.DB.ExecContext(r.t.Context(), statement)
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		require.NotEqual(r.t, pgerrcode.SyntaxError, answer.Code, statement)
		require.NotEqual(r.t, "CheckCmdReplicaIdentity", answer.Routine, "the pipeline has broken its source: %s", statement)
		return false
	}
	require.NoError(r.t, err)
	r.history[table] = append(r.history[table], statement)
	return true
}

// change reports whether the table may stop.
func (r *randomSource) change(table string) (mayStop bool) {
	for range 8 {
		switch n := r.random.IntN(24); {
		case n < 2:
			mayStop = r.try(table, r.pick(stopping...)) || mayStop
		case n < 7:
			r.try(table, r.pick(survivable...))
		case n < 12 && table[0] == 'p':
			r.try(table, r.pick(survivableOnPartitions...))
		case n == 12: // both in one transaction
			r.try(table, r.pick(randomWrites...)+";"+r.pick(slices.Concat(survivable, survivableOnPartitions)...))
		default:
			r.try(table, r.pick(randomWrites...))
		}
	}
	return mayStop
}

// check compares a table with its source, in all columns but the excluded one under any name.
func (r *randomSource) check(table pipeline.TableStatus) {
	history := strings.Join(r.history[table.To], "\n")
	require.Empty(r.t, pipelinetest.Rows(r.t, r.DB.DB, `select id from p.`+table.To+` t where t::text ilike '%secret%'`), history)
	if table.State == pipeline.Stopped {
		return
	}
	columns := pipelinetest.Rows(r.t, r.source.DB,
		`select attname from pg_attribute where attrelid = '`+table.To+`'::regclass and attnum > 0 and not attisdropped and attname not in ('card', 'pan')`)
	query := `select id, md5(row(` + strings.Join(columns, ", ") + `)::text) from `
	require.Equal(r.t, pipelinetest.Rows(r.t, r.source.DB, query+table.To), pipelinetest.Rows(r.t, r.DB.DB, query+"p."+table.To), history)
}

func TestAfterRandomStatementsOnPostgreSQLEachTableEqualsItsSourceOrIsStopped(t *testing.T) {
	const rounds = 5
	r := &randomSource{on(t, connection.Postgres), rand.New(rand.NewPCG(*postgresSeed, 0)), map[string][]string{}}
	tables := []string{"t0", "t1", "t2", "t3", "p0", "p1", "p2", "p3"}
	for _, table := range tables {
		r.create(table)
	}
	r.define(`tables: [{from: ` + strings.Join(tables, `, columns: {card: null}}, {from: `) + `, columns: {card: null}}]`)
	r.run(0)
	var stops int
	for range rounds {
		mayStop := map[string]bool{}
		for _, table := range tables {
			mayStop[table] = r.change(table)
		}
		result := r.Start("run", "pipeline/p").Wait()
		var resync []string
		for _, table := range r.status().Tables {
			require.Contains(t, []int{0, 3}, result.Status, "%s%s", result.Stdout, result.Stderr)
			if r.check(table); table.State == pipeline.Stopped {
				require.True(t, mayStop[table.To], "%s has stopped: %s\n%s", table.To, table.Detail, strings.Join(r.history[table.To], "\n"))
				r.create(table.To)
				resync, stops = append(resync, "--table", table.To), stops+1
			}
		}
		require.Equal(t, resync != nil, result.Status == 3)
		if resync != nil {
			r.Run(0, append([]string{"pipeline", "resync", "p"}, resync...)...)
		}
	}
	assert.Less(t, stops, rounds*len(tables)/2)
}
