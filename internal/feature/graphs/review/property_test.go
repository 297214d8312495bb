package review_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/graphs"
	"github.com/sluice/sluice/internal/feature/graphs/extraction"
	"github.com/sluice/sluice/internal/feature/graphs/extraction/extractiontest"
	"github.com/sluice/sluice/internal/feature/graphs/graph"
	"github.com/sluice/sluice/internal/feature/graphs/review"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/shell/program/programtest"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker/engine"
)

func TestMain(m *testing.M) { programtest.Main(m, graphs.New) }

var reviewer = access.Actor{Name: "reviewer", Role: access.Operator}

// world reviews in this process, while a worker in another syncs.
type world struct {
	*testbed.Site
	*rand.Rand
	t           *testing.T
	extractions *extraction.Service
	reviews     *review.Service
	graphs      *graph.Service
	worker      *testbed.Process
	tasks       []string
	done        map[string]int
}

func newWorld(t *testing.T, seed uint64) *world {
	site := testbed.NewSite(t).With("SLUICE_LEASE=1s")
	e := engine.New(engine.Config{DB: site.DB, Redis: site.OpenRedis(), Log: testbed.Logger(t)})
	graphs := &graph.Service{DB: site.DB, Engine: e, Redact: func(text string) string { return text }}
	require.NoError(t, e.HandleBuiltin(handlers.Handle(graph.SyncTask, graphs.Sync)))
	testbed.Exec(t, site.DB, `
		create table outage ();
		create function fail() returns trigger language plpgsql as $$
		begin
			if exists (select from outage) then raise 'the target is down'; end if;
			return null;
		end $$;
		create trigger fail after insert on graph_node execute function fail();
		create trigger fail after insert on graph_edge execute function fail()`)
	return &world{
		Site: site, Rand: rand.New(rand.NewPCG(seed, 0)), t: t, worker: site.Subprocess().Start("worker"), done: map[string]int{},
		extractions: &extraction.Service{DB: site.DB, Engine: e}, reviews: &review.Service{Engine: e}, graphs: graphs,
	}
}

// addTask draws from a few names, so that tasks overlap.
func (w *world) addTask() {
	var names, records []string
	properties := func() string { return fmt.Sprintf(`, "properties": {"p%d": %d}`, w.IntN(3), w.IntN(100)) }
	for range 5 {
		names = append(names, fmt.Sprintf("%c%d", "nN"[w.IntN(2)], w.IntN(9)))
		records = append(records, extractiontest.Entity("thing", names[len(names)-1], properties()))
	}
	names = append(names, fmt.Sprint("n", w.IntN(9))) // which it may have no entity for
	for range 4 {
		records = append(records, extractiontest.Relation("thing", names[w.IntN(5)], "knows", "thing", names[w.IntN(6)], properties()))
	}
	e, err := w.extractions.Import(w.t.Context(), reviewer, extraction.Import{Name: "drawn", Content: strings.NewReader(strings.Join(records, "\n"))})
	require.NoError(w.t, err)
	_, err = w.reviews.Group(w.t.Context(), reviewer, e.ID)
	require.NoError(w.t, err)
	w.tasks = append(w.tasks, e.ID)
}

// task is one of the last few, of which fewer are revoked.
func (w *world) task() string { return w.tasks[max(0, len(w.tasks)-1-w.IntN(4))] }

func (w *world) step() {
	ctx, task := w.t.Context(), w.task()
	some := func(task string, among int) string { return fmt.Sprint(task, "-", 1+w.IntN(among)) }
	decide := func(verb review.Verb, d review.Decision) (string, bool, error) {
		decided, err := w.reviews.Decide(ctx, reviewer, verb, d)
		return string(verb), err == nil && decided.Changed > 0, err
	}
	move := func(name string, operation func(context.Context, access.Actor, string, review.Options) (*review.Impact, error)) (string, bool, error) {
		foreseen, _ := operation(ctx, reviewer, task, review.Options{DryRun: true})
		var options review.Options
		if foreseen != nil {
			options.Digest = foreseen.Digest
		}
		impact, err := operation(ctx, reviewer, task, options)
		require.NotErrorIs(w.t, err, review.ErrImpactChanged)
		if err == nil {
			require.Equal(w.t, []review.Changes{foreseen.Nodes, foreseen.Edges}, []review.Changes{impact.Nodes, impact.Edges}, "the dry run of a %s", name)
		}
		return name, err == nil && impact.RunID != "", err
	}
	name, worked, err := func() (string, bool, error) {
		switch n := w.IntN(100); {
		case n < 5:
			w.addTask()
			return "import", true, nil
		case n < 17:
			return decide(review.Approve, review.Decision{IDs: []string{some(task, 8), some(task, 5)}})
		case n < 27:
			return decide(review.Approve, review.Decision{ExtractionID: task})
		case n < 32:
			return decide(review.Reject, review.Decision{IDs: []string{some(task, 8)}})
		case n < 44:
			return decide(review.Reopen, review.Decision{IDs: []string{some(task, 8)}})
		case n < 64:
			return decide(review.Merge, review.Decision{IDs: []string{some(task, 4)}, Into: some([]string{task, w.task()}[w.IntN(2)], 4)})
		case n < 86:
			return move("publish", w.reviews.Publish)
		case n < 95:
			return move("rollback", w.reviews.Rollback)
		default:
			task = w.tasks[w.IntN(len(w.tasks))]
			return move("revoke", w.reviews.Revoke)
		}
	}()
	if err != nil {
		require.False(w.t, fault.Transient(err), "%s: %v", name, err)
	}
	if worked {
		w.done[name]++
		w.checkConfirms(name)
	}
}

// checkConfirms works out from the candidates alone which confirm rows there must be.
func (w *world) checkConfirms(after string) {
	require.Empty(w.t, testbed.Value[[]string](w.t, w.DB, `
		with candidate as (
			select uid, status, publish_datetime, properties from sluice.kg_entity_candidate
			union all select uid, status, publish_datetime, properties from sluice.kg_relation_candidate),
		confirm as (select uid, status, properties from sluice.kg_entity_confirm union all select uid, status, properties from sluice.kg_relation_confirm),
		wanted as (
			select uid from candidate where publish_datetime is not null
			union select unnest(array[from_uid, to_uid]) from sluice.kg_relation_candidate where publish_datetime is not null)
		select 'published without support, or the reverse' from wanted full join (select uid from confirm where status = 'PUBLISHED') published using (uid)
			where wanted.uid is null or published.uid is null
		union all select 'approved without a confirm row' from candidate where status = 'approved' and uid not in (select uid from confirm)
		union all select 'confirmed without an approval' from confirm
			where status = 'CONFIRMED' and uid not in (select uid from candidate where status = 'approved')
		union all select 'a property that no published candidate has' from confirm, jsonb_each(properties) where status = 'PUBLISHED' and not exists (
			select from candidate where uid = confirm.uid and publish_datetime is not null and properties -> key = value)
		union all select 'a published property is missing' from candidate join confirm using (uid), jsonb_object_keys(candidate.properties) key
			where publish_datetime is not null and confirm.properties -> key is null
		union all select 'a relation has not followed its end' from sluice.kg_relation_candidate relation join sluice.kg_entity_candidate entity using (task_id)
			where entity.number = from_number and entity.uid <> from_uid or entity.number = to_number and entity.uid <> to_uid
				or relation.uid <> sluice.kg_relation_uid(relation.code, from_uid, to_uid)`), "after a %s", after)
}

func (w *world) steps(n int) {
	for range n {
		w.step()
	}
}

func anyConfirm(condition string) string {
	return `exists (select from sluice.kg_entity_confirm where ` + condition + ` union all select from sluice.kg_relation_confirm where ` + condition + `)`
}

// provoke goes on reviewing until the syncer has rows in that state.
func (w *world) provoke(status string) {
	for !testbed.Value[bool](w.t, w.DB, `select `+anyConfirm(`sync_status <> 'SYNCED' and (status <> 'CONFIRMED' or projected)`)) {
		w.step()
	}
	testbed.UntilSQL(w.t, w.DB, `select `+anyConfirm(`sync_status = '`+status+`'`))
}

// stall holds up the target with a batch in flight, changes rows meanwhile, and then does something to the worker.
func (w *world) stall(then func()) {
	lock, err := w.DB.BeginTx(w.t.Context(), nil)
	require.NoError(w.t, err)
	testbed.Exec(w.t, lock, `lock sluice.graph_stamp`)
	w.provoke("SYNCING")
	w.steps(15)
	then()
	require.NoError(w.t, lock.Rollback())
}

func (w *world) settle() {
	_, err := w.graphs.StartSync(w.t.Context(), reviewer)
	require.NoError(w.t, err)
	testbed.UntilSQL(w.t, w.DB, `select not exists (select from sluice.run where end_datetime is null)`)
	const nodes, edges = `select concat_ws(' ', uid, code, name, properties) from `, ` union all select concat_ws(' ', uid, code, from_uid, to_uid, properties) from `
	published := testbed.Value[[]string](w.t, w.DB, nodes+`sluice.kg_entity_confirm where status = 'PUBLISHED'`+edges+`sluice.kg_relation_confirm where status = 'PUBLISHED'`)
	require.ElementsMatch(w.t, published, testbed.Value[[]string](w.t, w.DB, nodes+`graph_node`+edges+`graph_edge`))
	w.done["rows compared"] += len(published)
}

func TestSlowTheGraphEndsEqualToWhatIsPublished(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, seed)
			w.addTask()
			faults := []func(){
				func() { w.stall(func() {}) },
				func() {
					w.stall(func() {
						w.worker.Signal(syscall.SIGKILL)
						w.worker = w.Subprocess().Start("worker")
					})
				},
				func() {
					frozen := w.worker
					w.stall(func() {
						frozen.Signal(syscall.SIGSTOP)
						w.worker = w.Subprocess().Start("worker")
					})
					w.settle()
					w.steps(15)
					frozen.Signal(syscall.SIGCONT)
					frozen.Signal(syscall.SIGTERM)
					frozen.Wait()
				},
				func() {
					testbed.Exec(t, w.DB, `insert into outage default values`)
					w.provoke("FAILED")
					w.steps(15)
					testbed.Exec(t, w.DB, `delete from outage`)
				},
			}
			for _, i := range w.Perm(2 * len(faults)) {
				faults[i%len(faults)]()
				w.steps(25)
				w.settle()
			}
			for _, name := range []string{"approve", "reject", "reopen", "merge", "publish", "rollback", "revoke", "rows compared"} {
				assert.Positive(t, w.done[name], name)
			}
			assert.Positive(t, testbed.Value[int](t, w.DB, `select count(*) from sluice.task_attempt where result = ?`, models.AttemptInterrupted))
			t.Log(w.done)
		})
	}
}
