package tables_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker/engine"
)

func TestPlanIsChecked(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for spec, want := range map[string]string{
		`{types: [job]}`:                             "spec.source: the source is required",
		`{source: "https://example.com/data"}`:       "spec.source: the source does not say whose it is",
		`{source: "https://u:p@example.com/a/data"}`: "spec.source: the URL may hold no user",
		`{source: github.com/alpha/data}`:            "begin a git remote with https://",
		`{source: ., as: alpha}`:                     "spec.as: an origin is HOST/USER/REPO",
		`{source: ., types: [job, jobs]}`:            `spec.types[1]: "jobs" is not a record type`,
		`{source: ., types: []}`:                     "spec.types: an empty list",
		`{source: ., pageSize: 0}`:                   "spec.pageSize: it must be from 1",
		`{source: ., limit: absent}`:                 `spec.limit: there is no Limit named "absent"`,
		`{source: ., token: plain-text}`:             "spec.token: secrets are never stored",
	} {
		assert.ErrorContains(t, s.apply(spec), want)
	}
}

func TestPlanIsMirroredInItsTables(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	mirror := func() []string {
		return s.lines(`
			select concat_ws('|', type, enable, cron, username, repo_name, repo_type, config = spec)
			from sluice.task_plan join sluice.task_data_plan on plan_id = task_plan.id join sluice.resource on resource.id = plan_id`)
	}
	for _, step := range [][2]string{
		{`{source: "https://github.com/alpha/data.git", schedule: {cron: "0 * * * *"}}`, "0|t|0 * * * *|alpha|data|GITHUB|t"},
		{`{source: "https://example.com/beta/more"}`, "0|t|beta|more|GIT|t"},
		{`{source: archives}`, "0|t|" + access.Login() + "|archives|FOLDER|t"},
	} {
		require.NoError(t, s.apply(step[0]))
		assert.Equal(t, step[1:], mirror())
	}
	_, err := s.store.Delete(t.Context(), admin, "plan/alpha")
	require.NoError(t, err)
	assert.Equal(t, []string{"0|f|" + access.Login() + "|archives|FOLDER|t"}, mirror())
	require.NoError(t, s.apply(`{source: ., as: example.com/gamma/data}`))
	assert.Equal(t, []string{"0|t|gamma|data|FOLDER|t"}, mirror())
}

func TestPlanRunsWithItsSettings(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(sample.Repository{day1: jobZip(t, "a|one", "b|two"), day2: jobZip(t, "|keyless"), "2025/03-01/company.zip": nil})
	require.NoError(t, s.apply(`{source: ., as: `+string(alpha)+`, types: [JOB], pageSize: 1, timezone: UTC, policy: {maxRejected: 0}}`))
	run := s.runPlan(resource.RunOptions{})
	assert.Equal(t, []string{day1, day2}, s.downloads(run))
	assert.Equal(t, 2, s.file(day1).Pages)
	assert.Equal(t, "UTC", s.file(day1).Timezone)
	assert.Equal(t, archive.Refused, s.file(day2).State)
	assert.Len(t, s.lines(`select task.id from sluice.task join sluice.task_plan on task_plan.id = plan_id`), run.Tasks.Total)

	assert.Empty(t, s.downloads(s.runPlan(resource.RunOptions{})))
	assert.Equal(t, []string{day1}, s.downloads(s.runPlan(resource.RunOptions{Force: true, To: "2025-03-01"})))
}

func TestHistoryCountsBackFromTheFiringInThePlansZone(t *testing.T) {
	t.Parallel()
	s, same := newSite(t), jobZip(t, "a|one")
	s.write(sample.Repository{day1: same, day2: same, day3: same})
	require.NoError(t, s.apply(`{source: ., history: 2d}`))
	plan, err := s.store.Get(t.Context(), admin, "plan/alpha")
	require.NoError(t, err)
	var run *models.Run
	err = s.engine.InTx(t.Context(), func(ctx context.Context, tx *engine.Tx) (err error) {
		fired := time.Date(2025, 3, 4, 17, 0, 0, 0, time.UTC) // the 5th in Shanghai
		run, err = s.store.Start(ctx, tx, "scheduler", plan, resource.RunOptions{Trigger: models.Scheduled, Fired: fired})
		return err
	})
	assert.Equal(t, []string{day3}, s.downloads(s.await(run, err)))
	assert.Equal(t, []string{day2}, s.downloads(s.runPlan(resource.RunOptions{From: "2025-03-02"})), "a first day overrides it")

	_, err = s.store.Run(t.Context(), admin, "plan/alpha", resource.RunOptions{To: "2025-03-01"})
	require.ErrorContains(t, err, "give --from too")
}
