package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/ownserver"
	"github.com/sluice/sluice/internal/platform/zone"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/scheduler/calendar"
	"github.com/sluice/sluice/scheduler/firing"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

var admin = access.Actor{Name: "test", Role: access.Admin}

type job struct {
	resource.Runnable
	Key string `json:"key,omitempty"`
}

// jobs run one task, which no worker takes. The one named broken cannot start.
var jobs = resource.Kind[job]{
	Name: "Job", Writer: access.Admin, Check: func(*job, *resource.Checker) {},
	Start: func(_ context.Context, _ *engine.Tx, r *models.Resource, j *job, _ resource.RunOptions) (engine.RunRequest, error) {
		if r.Name == "broken" {
			return engine.RunRequest{}, errors.New("no luck")
		}
		return engine.RunRequest{Tasks: []worker.Request{{Type: "job", UniqueKey: j.Key}}}, nil
	},
}

// bed has schedulers in this process, on a clock that the test sets.
type bed struct {
	*firing.Service
	t      *testing.T
	db     *bun.DB
	redis  *ownserver.Redis
	client connect.Redis
	now    atomic.Pointer[time.Time]
}

func newBed(t *testing.T) *bed {
	b := &bed{t: t, db: testbed.DB(t), redis: testbed.RedisServer(t)}
	b.client = testbed.OpenRedis(t, b.redis.URL())
	e := engine.New(engine.Config{DB: b.db, Redis: b.client, Log: testbed.Logger(t)})
	b.Service = &firing.Service{
		DB: b.db, Log: testbed.Logger(t), Redact: func(text string) string { return text }, Engine: e,
		Resources: resource.NewStore(resource.Config{DB: b.db, Engine: e, Timezone: "UTC"}, jobs, calendar.Kind()),
	}
	return b
}

// day is a firing of the schedule that is daily at nine.
func day(n int) time.Time { return time.Date(2020, 1, n, 9, 0, 0, 0, time.UTC) }

const daily = `cron: "0 9 * * *"`

// apply adds a resource as if just before a time.
func (b *bed) apply(before time.Time, name, key, schedule string) {
	file := fmt.Appendf(nil, "kind: Job\nname: %s\nspec: {key: %q, schedule: {%s}}", name, key, schedule)
	_, err := b.Resources.Apply(b.t.Context(), admin, resource.File{Name: name, Content: file})
	require.NoError(b.t, err)
	outlook, err := b.Next(b.t.Context(), admin, "job/"+name, "", 1)
	require.NoError(b.t, err)
	times, err := outlook.Schedule.Times()
	require.NoError(b.t, err)
	testbed.Exec(b.t, b.db, `update sluice.schedule set next_datetime = ? from sluice.resource where id = resource_id and name = ?`, times.Next(before.Add(-time.Second)), name)
}

// start runs three schedulers from a time on.
func (b *bed) start(now time.Time) {
	b.now.Store(&now)
	for range 3 {
		s, done := &scheduler.Scheduler{Engine: b.Engine, Log: b.Log, Firings: b.Service, Now: func() time.Time { return *b.now.Load() }}, make(chan error, 1)
		go func() { done <- s.Run(b.t.Context()) }()
		b.t.Cleanup(func() { assert.NoError(b.t, testbed.Receive(b.t, done)) })
	}
	testbed.UntilSQL(b.t, b.db, `select count(*) = 3 from sluice.process where role = 'scheduler'`)
	b.advance(now)
}

// advance sets the clock, and waits until nothing is due.
func (b *bed) advance(now time.Time) {
	b.now.Store(&now)
	testbed.UntilSQL(b.t, b.db, `select not exists (select from sluice.schedule where next_datetime <= ?)`, now)
}

// firings gives, for each, its day and the status of its run or why there was none.
func (b *bed) firings() []string {
	return testbed.Value[[]string](b.t, b.db, `
		select extract(day from firing.fire_datetime at time zone 'UTC') || ' ' || coalesce(skipped,
			(select status from sluice.run where id = run_id and trigger = 'schedule' and run.fire_datetime = firing.fire_datetime))
		from sluice.firing order by fire_datetime`)
}

func (b *bed) runs() int { return testbed.Value[int](b.t, b.db, `select count(*) from sluice.run`) }

func (b *bed) endRuns() {
	testbed.Exec(b.t, b.db, `update sluice.run set status = 'succeeded', end_datetime = now() where end_datetime is null`)
}

func TestEachOverlapPolicyUnderThreeSchedulers(t *testing.T) {
	t.Parallel()
	for policy, want := range map[string][]string{
		"":                 {"1 running", "2 overlap", "3 overlap"},
		"overlap: skip":    {"1 running", "2 overlap", "3 overlap"},
		"overlap: queue":   {"1 running", "2 queued", "3 queued"},
		"overlap: replace": {"1 cancelled", "2 cancelled", "3 queued"},
	} {
		t.Run(policy, func(t *testing.T) {
			t.Parallel()
			b := newBed(t)
			b.apply(day(1), "a", "", daily+", "+policy)
			b.start(day(1).Add(-time.Hour))
			assert.Empty(t, b.firings())
			for n := 1; n <= 3; n++ {
				b.advance(day(n))
			}
			assert.Equal(t, want, b.firings())
			assert.Equal(t, testbed.Value[int](t, b.db, `select count(run_id) from sluice.firing`), b.runs())
			b.endRuns()
			b.advance(day(4))
			assert.Equal(t, "4 running", b.firings()[3])
		})
	}
}

func TestEachMissedPolicyUnderThreeSchedulers(t *testing.T) {
	t.Parallel()
	for policy, want := range map[string][]string{
		"":               {"1 missed", "2 missed", "3 running"},
		"missed: latest": {"1 missed", "2 missed", "3 running"},
		"missed: all":    {"1 running", "2 queued", "3 queued"},
		"missed: skip":   {"1 missed", "2 missed", "3 missed"},
	} {
		t.Run(policy, func(t *testing.T) {
			t.Parallel()
			b := newBed(t)
			b.apply(day(1), "a", "", daily+", "+policy)
			b.start(day(3).Add(10 * time.Second))
			assert.Equal(t, want, b.firings())
			assert.Equal(t, testbed.Value[int](t, b.db, `select count(run_id) from sluice.firing`), b.runs())
			b.endRuns()
			b.advance(day(4).Add(10 * time.Second))
			assert.Equal(t, "4 running", b.firings()[3], "a scheduler that was running may be a little late")
			testbed.Until(t, "ticks have gone through asynq", func() bool {
				info, err := asynq.NewInspectorFromRedisClient(connect.FullClient(b.client)).GetQueueInfo(engine.TickQueue)
				return err == nil && info.ProcessedTotal > 0
			})
		})
	}
}

// race has three schedulers make a pass at once.
func (b *bed) race(since, now time.Time) {
	var racers sync.WaitGroup
	for range 3 {
		racers.Go(func() {
			_, err := b.FireDue(b.t.Context(), firing.Uptime{Since: since, Now: now})
			assert.NoError(b.t, err)
		})
	}
	racers.Wait()
}

func TestAYearOfFiringsInThreeZones(t *testing.T) {
	t.Parallel()
	for name, test := range map[zone.Name]struct {
		cron    string
		unusual map[string]string // by day, the time where it is not the cron's
		usual   string
	}{
		"Asia/Shanghai":       {"30 2 * * *", nil, "02:30"},
		"America/New_York":    {"30 1,2 * * *", map[string]string{"2027-03-14": "01:30 03:00"}, "01:30 02:30"},
		"Australia/Lord_Howe": {"15,45 1,2 * * *", map[string]string{"2027-10-03": "01:15 01:45 02:30 02:45"}, "01:15 01:45 02:15 02:45"},
	} {
		t.Run(string(name), func(t *testing.T) {
			t.Parallel()
			b := newBed(t)
			location, err := name.Load()
			require.NoError(t, err)
			first := time.Date(2027, 1, 1, 0, 0, 0, 0, location)
			b.apply(first, "a", "", fmt.Sprintf(`cron: %q, timezone: %s, missed: all`, test.cron, name))
			var want []string
			for date := first; date.Year() == 2027; date = date.AddDate(0, 0, 1) {
				times := test.usual
				if unusual := test.unusual[date.Format(time.DateOnly)]; unusual != "" {
					times = unusual
				}
				if want = append(want, date.Format(time.DateOnly)+" "+times); date.Weekday() == time.Sunday || date.YearDay() == 365 {
					b.race(first, date.Add(100*time.Minute)) // within the hour that is repeated
					b.race(first, date.Add(12*time.Hour))
					b.endRuns()
				}
			}
			assert.Equal(t, want, testbed.Value[[]string](t, b.db, `
				select wall::date || ' ' || string_agg(to_char(wall, 'HH24:MI'), ' ' order by wall)
				from (select fire_datetime at time zone ? as wall from sluice.run) runs group by wall::date order by 1`, name))
		})
	}
}

func TestASpringFestivalWithItsMakeUpSaturdays(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	_, err := (&calendar.Service{Resources: b.Resources}).Import(t.Context(), admin, "cn", calendar.File{Name: "2026.json", Content: []byte(springFestival)})
	require.NoError(t, err)
	first := time.Date(2026, 2, 12, 7, 0, 0, 0, time.FixedZone("", 8*3600)) // in UTC it is still the day before
	b.apply(first, "a", "", `cron: "0 7 * * *", timezone: Asia/Shanghai, calendar: cn`)
	for n := range 19 {
		b.race(first, first.AddDate(0, 0, n))
		b.endRuns()
	}
	const local = `select to_char(fire_datetime at time zone 'Asia/Shanghai', 'Dy DD') from `
	want := []string{"Thu 12", "Fri 13", "Sat 14", "Tue 24", "Wed 25", "Thu 26", "Fri 27", "Sat 28", "Mon 02"}
	assert.Equal(t, want, testbed.Value[[]string](t, b.db, local+`sluice.run order by fire_datetime`))
	assert.Len(t, testbed.Value[[]string](t, b.db, local+`sluice.firing where skipped = 'day off'`), 10)
	assert.Contains(t, testbed.Value[[]string](t, b.db, `select detail from sluice.firing where skipped is not null`), "2026-02-17 (春节) is no working day in calendar/cn")

	outlook, err := b.Next(t.Context(), admin, "job/a", "2026-02-12", len(want))
	require.NoError(t, err)
	assert.True(t, slices.EqualFunc(want, outlook.Times, func(day string, at time.Time) bool { return day == at.Format("Mon 02") }), outlook.Times)
}

func TestAVeryLongOutageIsMadeUpForOnlyInItsLastPart(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.apply(day(1), "a", "", `every: 1s`)
	b.race(day(400), day(400))
	assert.Equal(t, []string{"missed 1000", "run 1"},
		testbed.Value[[]string](t, b.db, `select coalesce(skipped, 'run') || ' ' || count(*) from sluice.firing group by skipped order by 1`))
	assert.Equal(t, "and all others before 2021-02-03T08:43:21Z", testbed.Value[string](t, b.db, `select detail from sluice.firing where fire_datetime = ?`, day(1)))
}

func TestAScheduleThatIsSetBackFiresNothingTwice(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.apply(day(1), "a", "", daily)
	for range 2 {
		testbed.Exec(t, b.db, `update sluice.schedule set next_datetime = ?`, day(1))
		b.race(day(1), day(1))
		b.endRuns()
	}
	assert.Equal(t, 1, b.runs())
}

func TestAPauseIsRecordedAndNotMadeUpFor(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.apply(day(1), "a", "", daily+", missed: all")
	_, err := b.Resources.Pause(t.Context(), access.Actor{Name: "otto", Role: access.Operator}, "job/a")
	require.NoError(t, err)
	b.race(day(1), day(2))
	assert.Equal(t, []string{"1 paused", "2 paused"}, b.firings())
	_, err = b.Resources.Resume(t.Context(), admin, "job/a")
	require.NoError(t, err)
	b.race(day(1), day(9))
	assert.Zero(t, b.runs())
	assert.True(t, testbed.Value[bool](t, b.db, `select next_datetime between now() and now() + interval '1 day' from sluice.schedule`))
}

func TestSchedulesFireWhileRedisIsDown(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.apply(day(1), "a", "", daily)
	require.NoError(t, b.redis.Crash(t.Context()))
	b.start(day(1).Add(-time.Hour))
	b.advance(day(1))
	assert.Equal(t, []string{"1 running"}, b.firings())

	// Until Redis is back, go-redis redials from a goroutine that would outlive the test.
	require.NoError(t, b.redis.Start(t.Context()))
	testbed.Until(t, "Redis is back", func() bool { return b.client.Ping(t.Context()).Err() == nil })
}

func TestARefusalIsRecordedAndAFailureStaysDue(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.apply(day(1), "broken", "", daily)
	b.apply(day(1), "a", "shared", daily)
	b.apply(day(1), "b", "shared", daily)
	for _, want := range []int{1, 0} {
		started, err := b.FireDue(t.Context(), firing.Uptime{Since: day(1), Now: day(1)})
		require.EqualError(t, err, "start job/broken: no luck")
		assert.Len(t, started, want)
	}
	assert.ElementsMatch(t, []string{"1 running", "1 refused"}, b.firings())
	assert.Equal(t, 1, b.runs())
}
