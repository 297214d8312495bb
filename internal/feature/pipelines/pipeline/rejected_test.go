package pipeline_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/testbed"
)

func (s *site) rejected(args ...string) (keys []string) {
	for _, r := range testbed.JSON[[]pipeline.Rejected](s.t, s.Run(0, append([]string{"rejected", "list", "--json"}, args...)...)) {
		keys = append(keys, r.Key)
	}
	return keys
}

func TestAReplayOverwritesNoNewerChange(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		s.source.Exec(leads + `insert into leads values (4, 'bad'), (5, 'bad'), (6, 'long    ')`)
		s.exec(`create schema p; create table p.leads (id int primary key, name varchar(4) constraint good check (name <> 'bad'))`)
		s.define(`tables: [{from: leads}]`)
		counters := s.run(3)
		assert.Equal(t, []int64{6, 3, 3}, []int64{counters["read"], counters["inserted"], counters["rejected"]})
		s.source.Exec(`update leads set name = 'bad' where id in (1, 2)`)
		s.says(3, "the target has refused 2 rows")
		assert.ElementsMatch(t, []string{"1", "2", "4", "5", "6"}, s.rejected())
		first := testbed.JSON[[]pipeline.Rejected](t, s.Run(0, "rejected", "list", "pipeline/p", "--limit", "1", "--json"))
		require.Len(t, first, 1)
		assert.Equal(t, "leads", first[0].Table)
		assert.Equal(t, new("bad"), first[0].Cells["name"])
		assert.Contains(t, first[0].Reason, `violates check constraint "good"`)

		s.source.Exec(`update leads set name = 'new' where id = 1; delete from leads where id = 4`)
		s.run(0)
		s.exec(`alter table p.leads drop constraint good`)
		assert.Contains(t, s.Run(3, "rejected", "replay").Stdout, "value too long")
		s.has(`table p.leads`, "1|new", "2|bad", "3|c", "5|bad")
		assert.EqualValues(t, 1, s.status().Waiting)
		s.exec(`alter table p.leads alter name type text`)
		s.Run(0, "rejected", "replay", "pipeline/p")
		s.has(`select name from p.leads where id = 6`, "long    ")
		assert.Empty(t, s.rejected("pipeline/p"))
	})
}

func TestPastMaxRejectedThePipelineStaysWhereItWas(t *testing.T) {
	s := on(t, connection.MySQL)
	s.source.Exec(`create table days (id int primary key, day date, note text)`)
	s.Apply(0, `{kind: Pipeline, name: p, spec: {source: crm, tables: [{from: days}], policy: {maxRejected: 1}}}`)
	s.run(0)
	s.source.Exec(`set sql_mode = ''; insert into days values (1, '2026-00-15', ''), (2, null, 'a\0b'), (3, '2026-01-15', '')`)
	s.says(1, "more rows would be rejected than maxRejected (1) allows")
	s.has(`table p.days`)
	s.Apply(0, `{kind: Pipeline, name: p, spec: {source: crm, tables: [{from: days}], policy: {maxRejected: 2}}}`)
	s.run(3)
	s.has(`select id from p.days`, "3")
	assert.ElementsMatch(t, []string{"1", "2"}, s.rejected())
}

func TestAnUpdateOfARejectedRowBringsItsUntouchedValues(t *testing.T) {
	s := on(t, connection.Postgres)
	s.source.Exec(`create table docs (id int primary key, n int, body text); alter table docs alter body set storage external;
		insert into docs values (1, -1, repeat('x', 9000))`)
	s.exec(`create schema p; create table p.docs (id int primary key, n int check (n > 0), body text)`)
	s.define(`tables: [{from: docs}]`)
	s.run(3)
	s.source.Exec(`update docs set n = 1`)
	s.run(0)
	s.has(`select n, length(body) from p.docs`, "1|9000")
	assert.Empty(t, s.rejected("pipeline/p"))
}

func TestAFreshCopyForgetsTheRejectedRows(t *testing.T) {
	s := on(t, connection.Postgres)
	s.source.Exec(leads)
	s.exec(`create schema p; create table p.leads (id int primary key check (id > 1), name text)`)
	s.define(`tables: [{from: leads}]`)
	s.run(3)
	s.exec(`drop table p.leads`)
	s.source.Exec(`delete from leads where id = 1`)
	s.run(0)
	assert.Empty(t, s.rejected("pipeline/p"))
}
