package scheduler_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAStepOnMySQLIsCheckedAtApplyAndRunsInTheRunsZone(t *testing.T) {
	t.Parallel()
	s := newMySQLSite(t)
	s.exec(`create table leads (id int8, seen timestamptz); insert into leads values (9007199254740993, '2025-07-01 00:00Z')`)
	with := func(sql string) []string {
		return []string{crmConnection, document("Dataset", "leads", "table: leads, key: id"), document("Audience", "a", fmt.Sprintf(
			`dataset: leads, rule: {combinator: and, rules: [{field: id, operator: notNull}]}, onEnter: [{action: sql, with: {connection: crm, sql: %q}}]`, sql))}
	}
	assert.Contains(t, s.Apply(1, with("select ?")...).Stderr, "onEnter[0].with.sql: for MySQL, parameters have names here")
	s.Apply(0, with(`insert into mark (what) values (concat_ws(' ', :key, time(:record.seen), timestampdiff(hour, utc_timestamp(), now())))`)...)
	s.Run(0, "run", "audience/a")
	assert.Regexp(t, `^9007199254740993 08:00:00\S* 8$`, s.marked())
}
