package engine

import (
	"context"
	"database/sql"
	"slices"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/ownserver"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

func TestMain(m *testing.M) {
	testbed.Main(m)
}

// job is the task type of most tests.
const job worker.Type[string] = "job"

var noRetry = worker.WithRetry(worker.Retry{})

type handle = func(ctx context.Context, task worker.Task, arg string) error

// bed is an engine on real servers. Its lease is so long that only a test makes one run out.
type bed struct {
	*Engine
	t           testing.TB
	redisServer *ownserver.Redis
	registry    *prometheus.Registry
}

func newBed(t testing.TB, fn handle) *bed {
	t.Helper()
	return newBedOn(t, testbed.DatabaseURL(t), fn)
}

func newBedOn(t testing.TB, databaseURL string, fn handle) *bed {
	t.Helper()
	server := testbed.RedisServer(t)
	b := &bed{t: t, redisServer: server, Engine: &Engine{
		db: testbed.Open(t, databaseURL), redis: testbed.OpenRedis(t, server.URL()), log: testbed.Logger(t),
		Lease: 2 * testbed.Patience, Concurrency: 4,
	}}
	b.exec(`create table effect (what text)`)
	return b.peer(job.Handler(fn))
}

func (b *bed) client() *redis.Client { return connect.FullClient(b.redis) }

// peer is another process's engine on the same servers.
func (b *bed) peer(handlers ...worker.Handler) *bed {
	peer := &bed{t: b.t, redisServer: b.redisServer, registry: prometheus.NewRegistry()}
	peer.Engine = New(Config{
		DB: b.db, Redis: b.redis, Log: b.log, Metrics: peer.registry, Redact: b.redact, Counted: b.counted, OpenGate: b.openGate, RunEnded: b.runEnded,
		Labels: b.Labels, Lease: b.Lease, Concurrency: b.Concurrency, Grace: b.Grace,
	})
	require.NoError(b.t, peer.Handle(handlers...))
	return peer
}

// work runs a worker until the test ends or stop is called.
func (b *bed) work() (stop func()) {
	ctx, cancel := context.WithCancel(b.t.Context())
	done := make(chan error, 1)
	go func() { done <- b.Work(ctx) }()
	stop = sync.OnceFunc(func() { cancel(); assert.NoError(b.t, testbed.Receive(b.t, done)) })
	b.t.Cleanup(stop)
	return stop
}

// silent is a runner that renews no lease and hears of no cancel, like that of a frozen worker.
func (b *bed) silent() *runner {
	r := b.newRunner(b.t.Context(), false)
	b.t.Cleanup(r.halt)
	return r
}

// deliver does what a worker does with one message, and returns the task as that leaves it.
func (b *bed) deliver(id string) models.Task {
	b.silent().take(b.t.Context(), id)
	return b.task(id)
}

// deliverAside is deliver for a handler that blocks.
func (b *bed) deliverAside(id string) (done <-chan struct{}) {
	r, returned := b.silent(), make(chan struct{})
	go func() { defer close(returned); r.take(b.t.Context(), id) }()
	return returned
}

// claimAs returns sql.ErrNoRows where there is nothing to claim.
func (r *runner) claimAs(ctx context.Context, id, token string, alone bool) (*models.Task, error) {
	wanted := &claim{id: id, token: token}
	if err := r.claim(ctx, []*claim{wanted}, claimWaiting, alone); err != nil || wanted.task != nil {
		return wanted.task, err
	}
	return nil, sql.ErrNoRows
}

// claimAndDie leaves tasks as a killed worker does.
func (b *bed) claimAndDie(ids ...string) {
	for _, id := range ids {
		_, err := b.silent().claimAs(b.t.Context(), id, models.NewID(), true)
		require.NoError(b.t, err)
	}
}

// lapse makes every lease run out.
func (b *bed) lapse() {
	b.exec(`update sluice.task_attempt set lease_datetime = now() - interval '1s'
		where id in (select id from sluice.task_attempt for no key update skip locked)`)
}

// expireAll takes every running task from its worker.
func (b *bed) expireAll() {
	b.lapse()
	testbed.Until(b.t, "the leases have expired", func() bool {
		_, err := b.expire(b.t.Context())
		return err == nil
	})
}

func (b *bed) hasten(id string) {
	b.exec(`update sluice.task set due_datetime = now() where id = ?`, id)
}

func (b *bed) enqueue(arg string, options ...worker.Option) string {
	enqueued, err := b.Enqueue(b.t.Context(), job.Request(arg, options...))
	require.NoError(b.t, err)
	return enqueued.ID
}

// start starts a run of one job for each argument.
func (b *bed) start(lane string, args ...string) string {
	request := RunRequest{Resource: "test/run", Lane: lane, Trigger: models.Manual}
	for _, arg := range args {
		request.Tasks = append(request.Tasks, job.Request(arg, worker.WithSummary(arg)))
	}
	return inTx(b, func(ctx context.Context, tx *Tx) (*models.Run, error) { return tx.StartRun(ctx, request) }).ID
}

func inTx[T any](b *bed, fn func(context.Context, *Tx) (T, error)) (result T) {
	b.t.Helper()
	require.NoError(b.t, b.InTx(b.t.Context(), func(ctx context.Context, tx *Tx) (err error) {
		result, err = fn(ctx, tx)
		return err
	}))
	return result
}

func (b *bed) await(runID string) *models.Run {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.t.Context(), testbed.Patience)
	defer cancel()
	run, err := b.awaitWith(ctx, runID, func(*models.Run) {})
	require.NoError(b.t, err)
	return run
}

func (b *bed) awaitWith(ctx context.Context, runID string, progress func(*models.Run)) (*models.Run, error) {
	awaiter := b.NewAwaiter(ctx)
	defer awaiter.Close()
	return awaiter.Await(ctx, runID, progress)
}

func (b *bed) exec(query string, args ...any) { b.t.Helper(); testbed.Exec(b.t, b.db, query, args...) }

func (b *bed) until(query string, args ...any) {
	b.t.Helper()
	testbed.UntilSQL(b.t, b.db, query, args...)
}

// untilBlocked waits until so many sessions wait for a lock.
func (b *bed) untilBlocked(sessions int) {
	b.t.Helper()
	b.until(`select count(*) = ? from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`, sessions)
}

func (b *bed) dispatch() int {
	sent, err := b.dispatchDue(b.t.Context())
	require.NoError(b.t, err)
	return sent
}

// pending lists the ids of the messages that wait in the queue of jobs, from its front.
func (b *bed) pending() []string {
	ids, err := b.client().LRange(b.t.Context(), redisKey("job", "pending"), 0, -1).Result()
	require.NoError(b.t, err)
	slices.Reverse(ids)
	return ids
}

func (b *bed) count(from string) int {
	return testbed.Value[int](b.t, b.db, `select count(*) from `+from)
}

func (b *bed) run(id string) models.Run {
	return testbed.Value[models.Run](b.t, b.db, `select * from sluice.run where id = ?`, id)
}

func (b *bed) task(id string) models.Task {
	return testbed.Value[models.Task](b.t, b.db, `select * from sluice.task where id = ?`, id)
}

// idOf finds the newest task with an argument.
func (b *bed) idOf(arg string) string {
	return testbed.Value[string](b.t, b.db, `select id from sluice.task where args #>> '{}' = ? order by create_datetime desc limit 1`, arg)
}

func (b *bed) ended(id string) models.Task {
	b.t.Helper()
	b.until(`select status not in ('READY', 'RUNNING', 'ERROR') from sluice.task where id = ?`, id)
	return b.task(id)
}

func (b *bed) attempts(id string) []models.Attempt {
	return testbed.Value[[]models.Attempt](b.t, b.db, `select * from sluice.task_attempt where task_id = ? order by number`, id)
}

// history is the results of a task's attempts, as one line.
func (b *bed) history(id string) string {
	return testbed.Value[string](b.t, b.db,
		`select coalesce(string_agg(coalesce(result, 'open'), ' ' order by number), '') from sluice.task_attempt where task_id = ?`, id)
}

func (b *bed) effects() []string {
	return testbed.Value[[]string](b.t, b.db, `select what from effect order by what`)
}

// write is a transaction's body that leaves an effect and spawns a job for each child.
func write(what string, children ...string) func(context.Context, worker.Tx) error {
	return func(ctx context.Context, tx worker.Tx) error {
		for _, child := range children {
			tx.Spawn(job.Request(child))
		}
		_, err := tx.ExecContext(ctx, `insert into effect values (?)`, what)
		return err
	}
}

// record is a handler that leaves its argument as an effect.
func record(ctx context.Context, task worker.Task, arg string) error {
	return task.Finish(ctx, write(arg))
}

// gate stops a handler at a point until the test lets it go on.
type gate struct {
	t       testing.TB
	reached chan struct{}
	opened  chan struct{}
	open    func()
}

func newGate(t testing.TB) *gate {
	g := &gate{t: t, reached: make(chan struct{}, 100), opened: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	t.Cleanup(g.open)
	return g
}

func (g *gate) pass()  { g.reached <- struct{}{}; <-g.opened }
func (g *gate) await() { g.t.Helper(); testbed.Receive(g.t, g.reached) }

// passUnlessStopped is pass for a handler that heeds its context.
func (g *gate) passUnlessStopped(ctx context.Context) error {
	g.reached <- struct{}{}
	select {
	case <-g.opened:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
