package scheduler_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/testbed/marktest"
)

func TestARetryOfATaskResourceRepeatsNoWork(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	define := func(word, policy string) {
		s.Apply(0, marktest.Document("Parameter", "n", "query: select 7"), marktest.Document("Task", "t", `type: mark, args: "`+word+` ${param:n}", policy: {`+policy+`}`))
	}
	s.Exec(`alter table mark add constraint closed check (false)`)
	define("old", "retry: {max: 0}")
	run := s.Command(1, "run", "task/t").ID
	const open = `retried_as is null and status <> 'FINISHED'`
	s.Exec(`update sluice.task set checkpoint = '1' where ` + open)

	define("old", "retry: {max: 0}, priority: 2, timeout: 2h, logLevel: debug")
	run = s.Command(1, "runs", "retry", run).ID
	assert.Equal(t, []string{`mark "old 7" 1 2 7200000 -4`},
		s.Texts(`select concat_ws(' ', type, args, checkpoint, priority, timeout_ms, log_level) from sluice.task where `+open),
		"with only a new policy it goes on from its checkpoint")

	define("new", "retry: {max: 0}")
	assert.Contains(t, s.Run(1, "runs", "retry", run).Stderr, "a part of its work with the old arguments")
	s.Exec(`update sluice.task set checkpoint = null where ` + open + `; alter table mark drop constraint closed`)
	s.Command(0, "runs", "retry", run)
	assert.Equal(t, []string{`"new 7"`}, s.Marks())
}

func TestARetryOfSpawnedTasksDoesNotRunTheirChangedParentAgain(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	s.Exec(`alter table mark add constraint picky check (what <> '"b"')`)
	s.Apply(0, marktest.Document("Task", "t", `type: spawn, args: [a, b], policy: {retry: {max: 0}}`))
	run := s.Command(3, "run", "task/t").ID
	s.Apply(0, marktest.Document("Task", "t", `type: spawn, args: [a, b, c], policy: {retry: {max: 0}}`))
	run = s.Command(1, "runs", "retry", run).ID
	s.Exec(`alter table mark drop constraint picky`)
	s.Apply(0, marktest.Document("Task", "t", `type: spawn, args: [d]`))
	s.Command(0, "runs", "retry", run)
	assert.Equal(t, []string{`"a"`, `"b"`}, s.Marks())
}
