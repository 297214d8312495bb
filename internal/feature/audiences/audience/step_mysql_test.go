package audience_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/testbed/marktest"
)

func TestSlowAStepOnMySQLIsCheckedAtApplyAndRunsInTheRunsZone(t *testing.T) {
	t.Parallel()
	s := marktest.NewMySQLSite(t)
	s.Exec(`create table leads (id int8, seen timestamptz); insert into leads values (9007199254740993, '2025-07-01 00:00Z')`)
	with := func(sql string) []string {
		return []string{marktest.CRMConnection, marktest.Document("Dataset", "leads", "table: leads, key: id"), marktest.Document("Audience", "a", fmt.Sprintf(
			`dataset: leads, rule: {combinator: and, rules: [{field: id, operator: notNull}]}, onEnter: [{action: sql, with: {connection: crm, sql: %q}}]`, sql))}
	}
	assert.Contains(t, s.Apply(1, with("select ?")...).Stderr, "onEnter[0].with.sql: for MySQL, parameters have names here")
	s.Apply(0, with(`insert into mark (what) values (concat_ws(' ', :key, time(:record.seen), timestampdiff(hour, utc_timestamp(), now())))`)...)
	s.Run(0, "run", "audience/a")
	assert.Regexp(t, `^9007199254740993 08:00:00\S* 8$`, s.Marked())
}

func TestSlowAStepThatTimesOutHalfwayThroughAMyISAMTableSaysSo(t *testing.T) {
	t.Parallel()
	s := marktest.NewMySQLSite(t)
	s.Exec(`create table leads as select 1 as id`)
	s.Apply(0, marktest.CRMConnection, marktest.Document("Dataset", "leads", "table: leads, key: id"), marktest.Document("Audience", "a",
		`dataset: leads, rule: {combinator: and, rules: [{field: id, operator: notNull}]}, policy: {retry: {delay: 10ms}},
		onEnter: [{action: sql, with: {connection: crm, timeout: 3s, sql: "insert into old values (:key), (sleep(600))"}}]`))
	assert.Regexp(t, "was cut off .* may write to old, a table without transactions", s.Command(3, "run", "audience/a").Problems[0].Error)
	assert.Equal(t, "1", s.Texts(`select attempts::text from sluice.delivery`)[0])
}
