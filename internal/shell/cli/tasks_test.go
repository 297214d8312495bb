package cli_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

func TestEnqueueLogsAndUniqueKeys(t *testing.T) {
	t.Parallel()
	site := testbed.NewSite(t)

	said := testbed.JSON[task](t, site.Run(0, "task", "enqueue", "say", `"hello"`, "--json"))
	assert.Equal(t, "FINISHED", said.Status)
	assert.Contains(t, site.Run(0, "runs", "logs", said.RunID).Stdout, "saying hello")
	assert.Contains(t, site.Run(1, "task", "retry", said.ID).Stderr, "only one that failed")
	assert.Contains(t, site.Run(1, "task", "cancel", said.ID).Stderr, "already ended")
	assert.Contains(t, site.Run(1, "task", "enqueue", "say", "--args", "7").Stdout, "the arguments do not fit say")

	later := []string{"task", "enqueue", "say", "--delay", "1d", "--unique-key", "k", "--detach", "--json"}
	first, second := testbed.JSON[task](t, site.Run(0, later...)), testbed.JSON[task](t, site.Run(0, later...))
	assert.Equal(t, first.ID, second.ID)
	assert.True(t, second.Duplicate)
	site.Run(0, "task", "cancel", first.ID)
	assert.Equal(t, "CANCEL", testbed.JSON[task](t, site.Run(0, "task", "show", first.ID, "--json")).Status)
}

func TestRetry(t *testing.T) {
	t.Parallel()
	site := testbed.NewSite(t).Subprocess().With("SLUICE_SECRET_KEY=hunter22") // the handler reads its environment
	fail := func() task {
		result := site.Run(1, "task", "enqueue", "moody", "--retries", "0", "--json")
		assert.NotContains(t, result.Stdout+result.Stderr, "hunter22")
		return testbed.JSON[task](t, result)
	}
	good := site.With("MOOD=good")

	failed := fail()
	assert.Equal(t, "not with [secret]", failed.Error)
	retried := testbed.JSON[task](t, good.Run(0, "task", "retry", failed.ID, "--json"))
	assert.Equal(t, "FINISHED", retried.Status)
	assert.Contains(t, good.Run(1, "task", "retry", failed.ID).Stderr, "retried already, as "+retried.ID)

	failed = fail()
	again := testbed.JSON[run](t, good.Run(0, "runs", "retry", failed.RunID, "--json"))
	assert.Equal(t, []string{"succeeded", "retry", failed.RunID}, []string{again.Status, again.Trigger, again.CauseID})

	site.Apply(0, `{kind: Task, name: patient, spec: {type: moody, policy: {retry: {delay: 1d}}}}`)
	waiting := site.Start("run", "task/patient")
	testbed.UntilSQL(t, site.DB, `select exists (select from sluice.task where status = 'ERROR')`)
	waiting.Signal(syscall.SIGINT)
	waiting.Wait()
	id := testbed.JSON[[]task](t, site.Run(0, "task", "list", "--status", "error", "--json"))[0].ID
	hastened := testbed.JSON[task](t, good.Run(0, "task", "retry", id, "--json"))
	assert.Equal(t, []string{id, "FINISHED"}, []string{hastened.ID, hastened.Status})
}

func TestCancelReachesAHandlerInAnotherProcess(t *testing.T) {
	t.Parallel()
	site := testbed.NewSite(t)
	waiting := site.Start("task", "enqueue", "wait", "--json")
	testbed.UntilSQL(t, site.DB, `select status = 'RUNNING' from sluice.task`)

	site.Run(0, "runs", "cancel", testbed.Value[string](t, site.DB, `select id from sluice.run`))

	result := waiting.Wait()
	assert.Equal(t, 1, result.Status)
	assert.Equal(t, "CANCEL", testbed.JSON[task](t, result).Status)
}

func TestCtrlCHandsTheWorkBack(t *testing.T) {
	t.Parallel()
	site := testbed.NewSite(t)
	waiting := site.Start("task", "enqueue", "wait")
	testbed.UntilSQL(t, site.DB, `select status = 'RUNNING' from sluice.task`)

	waiting.Signal(syscall.SIGINT)
	result := waiting.Wait()
	assert.Equal(t, 1, result.Status)
	assert.Contains(t, result.Stderr, "nothing is lost")

	site.With("MOOD=good").Start("worker")
	testbed.UntilSQL(t, site.DB, `select status = 'FINISHED' and retry_count = 0 from sluice.task`)
}

func TestAPausedQueueWaits(t *testing.T) {
	t.Parallel()
	site := testbed.NewSite(t)
	site.Run(0, "queue", "pause")
	waiting := site.Start("task", "enqueue", "say", `"hi"`)
	waiting.Logged("the queue say is paused")
	assert.Regexp(t, `say +paused +1 +0 +0`, site.Run(0, "queue", "list").Stdout)
	assert.Contains(t, site.Run(1, "queue", "resume", "say").Stderr, "every queue is paused")
	require.False(t, waiting.Exited())

	site.Run(0, "queue", "resume")
	assert.Zero(t, waiting.Wait().Status)
}

func TestATaskThatKillsItsWorkerTakesNoOtherDown(t *testing.T) {
	t.Parallel()
	site := testbed.NewSite(t).Subprocess().With("SLUICE_LEASE=1s")
	for _, taskType := range []string{"innocent", "innocent", "poison", "innocent"} {
		site.Run(0, "task", "enqueue", taskType, "--retries", "0", "--detach")
	}

	worker := site.Start("worker")
	testbed.Until(t, "every task has ended", func() bool {
		if worker.Exited() {
			worker = site.Start("worker")
		}
		return testbed.Value[bool](t, site.DB, `select bool_and(end_datetime is not null) from sluice.run`)
	})

	assert.Equal(t, []string{"innocent FINISHED", "poison FINISHED_BUT_ERROR"},
		testbed.Value[[]string](t, site.DB, `select distinct type || ' ' || status from sluice.task order by 1`))
}

func TestARetriedTaskSendsItsRunsNotices(t *testing.T) {
	t.Parallel()
	site := testbed.NewSite(t)
	site.Apply(0, `{kind: Channel, name: ops, spec: {type: inbox}}`,
		`{kind: Task, name: t, spec: {type: moody, policy: {retry: {max: 0}, notify: [{channel: ops}]}}}`)
	site.Run(1, "run", "task/t")
	site.With("MOOD=good").Run(0, "task", "retry", testbed.Value[string](t, site.DB, `select id from sluice.task where type = 'moody'`))
	assert.Equal(t, []string{"failure", "recovery"}, testbed.Value[[]string](t, site.DB, `select occasion from sluice.notice order by create_datetime`))
}
