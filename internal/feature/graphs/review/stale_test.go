package review_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/graphs/extraction"
	"github.com/sluice/sluice/internal/feature/graphs/extraction/extractiontest"
	"github.com/sluice/sluice/internal/feature/graphs/graph"
	"github.com/sluice/sluice/internal/feature/graphs/review"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker/engine"
)

var colleague = access.Actor{Name: "colleague", Role: access.Operator}

// services is the review service, and the extraction service that imports what it reviews.
type services struct {
	*review.Service
	extractions *extraction.Service
}

func newReviews(t *testing.T) services {
	site := testbed.NewSite(t)
	e := engine.New(engine.Config{DB: site.DB, Redis: site.OpenRedis(), Log: testbed.Logger(t)})
	graphs := &graph.Service{DB: site.DB, Engine: e, Redact: func(text string) string { return text }}
	require.NoError(t, e.HandleBuiltin(handlers.Handle(graph.SyncTask, graphs.Sync)))
	return services{&review.Service{Engine: e}, &extraction.Service{DB: site.DB, Engine: e}}
}

// task has three entities as its candidates, which are numbered from 1.
type task struct {
	*review.Service
	t  *testing.T
	id string
}

func newTask(t *testing.T, reviews services) task {
	var records []string
	for _, name := range []string{"a", "b", "c"} {
		records = append(records, extractiontest.Entity("thing", name, fmt.Sprintf(`, "properties": {%q: 1}`, models.NewID())))
	}
	e, err := reviews.extractions.Import(t.Context(), reviewer, extraction.Import{Name: "three", Content: strings.NewReader(strings.Join(records, "\n"))})
	require.NoError(t, err)
	_, err = reviews.Group(t.Context(), reviewer, e.ID)
	require.NoError(t, err)
	return task{reviews.Service, t, e.ID}
}

// decide takes a decision such as "reject 1 2", "merge 1 into 2" or, for all that are pending, "approve".
func (k task) decide(actor access.Actor, decision string, revision *int64) error {
	decision, into, merges := strings.Cut(decision, " into ")
	words := strings.Fields(decision)
	d := review.Decision{ExtractionID: k.id, Revision: revision}
	for _, number := range words[1:] {
		d.IDs = append(d.IDs, k.id+"-"+number)
	}
	if merges {
		d.Into = k.id + "-" + into
	}
	_, err := k.Decide(k.t.Context(), actor, review.Verb(words[0]), d)
	return err
}

func (k task) decided(decisions ...string) {
	for _, decision := range decisions {
		require.NoError(k.t, k.decide(colleague, decision, nil))
	}
}

func (k task) read() (candidates []review.Candidate, revision *int64) {
	candidates, err := k.Candidates(k.t.Context(), reviewer, k.id, review.Filter{})
	require.NoError(k.t, err)
	report, err := k.Report(k.t.Context(), reviewer, k.id)
	require.NoError(k.t, err)
	return candidates, &report.Revision
}

func TestAStaleDecisionOverturnsNoOther(t *testing.T) {
	t.Parallel()
	reviews := newReviews(t)
	for _, c := range []struct {
		before, meanwhile []string
		stale             string
	}{
		{nil, []string{"reject 1"}, "approve 1"},
		{nil, []string{"approve 1"}, "reject 1"},
		{nil, []string{"merge 1 into 2"}, "reject 1"},
		{nil, []string{"reject 1"}, "merge 1 into 2"},
		{nil, []string{"merge 1 into 3"}, "merge 1 into 2"},
		{nil, []string{"merge 2 into 3"}, "merge 1 into 2"},
		{nil, []string{"reject 3"}, "approve 1 2 3"},
		{[]string{"approve 1"}, []string{"reject 1"}, "reopen 1"},
		{[]string{"approve 1"}, []string{"reopen 1", "approve 1"}, "reopen 1"},
		{[]string{"merge 1 into 2"}, []string{"merge 2 into 3"}, "reopen 1"},
		{[]string{"reject 2"}, []string{"reopen 2"}, "approve"},
	} {
		k := newTask(t, reviews)
		k.decided(c.before...)
		_, seen := k.read()
		k.decided(c.meanwhile...)
		want, current := k.read()

		err := k.decide(reviewer, c.stale, seen)
		require.ErrorContains(t, err, "because colleague has", c)
		assert.Equal(t, fault.Conflict, fault.KindOf(err))
		got, _ := k.read()
		assert.Equal(t, want, got, c)
		require.NoError(t, k.decide(reviewer, c.stale, current), c)
	}
}

func TestAStaleDecisionThatConflictsWithNoneIsTaken(t *testing.T) {
	t.Parallel()
	k := newTask(t, newReviews(t))
	_, seen := k.read()
	k.decided("reject 1")
	for _, decision := range []string{"reject 1", "approve 2", "approve 2", "approve"} {
		require.NoError(t, k.decide(reviewer, decision, seen), decision)
	}
	candidates, _ := k.read()
	var got []string
	for _, c := range candidates {
		got = append(got, fmt.Sprint(c.Status, " by ", c.ReviewedBy, " at ", c.Revision))
	}
	assert.Equal(t, []string{"rejected by colleague at 1", "approved by reviewer at 2", "approved by reviewer at 3"}, got)
}

func TestOnlyWhatADryRunShowedIsDone(t *testing.T) {
	t.Parallel()
	reviews := newReviews(t)
	publish := func(k task, decisions ...string) {
		k.decided(decisions...)
		_, err := k.Publish(t.Context(), colleague, k.id, review.Options{})
		require.NoError(t, err)
	}
	for name, c := range map[string]struct {
		operation func(context.Context, access.Actor, string, review.Options) (*review.Impact, error)
		meanwhile func(task)
	}{
		"one more is approved":             {reviews.Publish, func(k task) { k.decided("approve 3") }},
		"another is approved in its place": {reviews.Publish, func(k task) { k.decided("reject 2", "approve 3") }},
		"a merge adds a property":          {reviews.Publish, func(k task) { k.decided("merge 3 into 2") }},
		"another task publishes the node":  {reviews.Publish, func(task) { publish(newTask(t, reviews), "approve 2") }},
		"there is more to roll back":       {reviews.Rollback, func(k task) { publish(k) }},
		"there is more to withdraw":        {reviews.Revoke, func(k task) { k.decided("approve 3") }},
	} {
		k := newTask(t, reviews)
		publish(k, "approve 1")
		k.decided("approve 2")
		preview := func() review.Options {
			impact, err := c.operation(t.Context(), reviewer, k.id, review.Options{DryRun: true})
			require.NoError(t, err)
			return review.Options{Digest: impact.Digest}
		}
		stale := preview()
		c.meanwhile(k)
		want, _ := k.read()

		_, err := c.operation(t.Context(), reviewer, k.id, stale)
		require.ErrorIs(t, err, review.ErrImpactChanged, name)
		got, _ := k.read()
		assert.Equal(t, want, got, name)

		current := preview()
		for range 2 { // A repeat has nothing left to do, and is no error.
			_, err = c.operation(t.Context(), reviewer, k.id, current)
			require.NoError(t, err, name)
		}
		got, _ = k.read()
		assert.NotEqual(t, want, got, name)
	}
}
