package audience_test

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestReceiverThatWasDownIsCaughtUpByTheNextRun(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		down answer
		with string
		most int // calls, of the 2,000 that every retry of every member would be
	}{
		"erring":     {failing(http.StatusServiceUnavailable, always), "", 300},
		"hanging up": {func(context.Context, http.ResponseWriter, call) { panic(http.ErrAbortHandler) }, "", 300},
		"hanging":    {hanging, "timeout: 1s", 64},
		"pausing":    {func(_ context.Context, w http.ResponseWriter, _ call) { askForPause(w, "0.001") }, "", 350},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, 510)
			s.heat(`id > 500`)
			s.define(hookEnter)
			s.run(0)
			s.take()

			s.heat(`id > 0`)
			s.define(`onEnter: [{action: http, with: {url: $URL, `+c.with+`}}]`, quickRetry)
			s.answers(c.down)
			assert.Equal(t, movement{Selected: 510, Entered: 500, Failed: 500}, s.run(3).movement)
			assert.LessOrEqual(t, len(s.take()), c.most)

			s.define(hookEnter)
			s.answers(nil)
			assert.Equal(t, movement{Selected: 510, Entered: 500, Delivered: 500}, s.run(0).movement)
			assert.ElementsMatch(t, each("entered %d", 1, 500), s.seen())
			assert.Len(t, s.byID, 510, "a delivery keeps its id from run to run")
		})
	}
}

func TestUnevenReceiverGetsAllThatItWillTake(t *testing.T) {
	t.Parallel()
	var first sync.Once
	for name, c := range map[string]struct {
		members int
		with    string
		answer  answer
		failed  int
	}{
		"each member fails once": {240, "", failing(http.StatusInternalServerError, func(c call) bool { return c.earlier == 0 }), 0},
		"the first 111 members always fail": {
			240, "", failing(http.StatusInternalServerError, func(c call) bool { return strings.HasPrefix(c.Data.Key, "1") }), 111,
		},
		"the first member always asks for a pause": {9, "concurrency: 1", func(_ context.Context, w http.ResponseWriter, c call) {
			if c.number() == 1 {
				askForPause(w, "0.001")
			}
		}, 1},
		"the first member always hangs": {9, "concurrency: 1, timeout: 1s", func(ctx context.Context, w http.ResponseWriter, c call) {
			if c.number() == 1 {
				hanging(ctx, w, c)
			}
		}, 1},
		"one reply never ends": {9, "", func(_ context.Context, w http.ResponseWriter, _ call) {
			first.Do(func() {
				for err := error(nil); err == nil; {
					_, err = w.Write(make([]byte, 4096))
				}
			})
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, c.members)
			s.define(`onEnter: [{action: http, with: {url: $URL, `+c.with+`}}]`, quickRetry)
			s.answers(c.answer)
			assert.Equal(t, movement{c.members, c.members, 0, c.members - c.failed, c.failed}, s.run(min(c.failed, 1)*3).movement)
		})
	}
}

func TestTaskThatLosesEveryTurnToAnotherKeepsWaiting(t *testing.T) {
	t.Parallel()
	s := newSite(t, 251)
	s.define(`onEnter: [{action: http, with: {url: $URL, concurrency: 1}}]`)
	// The last key has a task to itself, and is put off 30 times. Each time, the other task gets a call through.
	turns := make(chan struct{})
	s.answers(func(ctx context.Context, w http.ResponseWriter, c call) {
		switch {
		case c.Data.Key == "99" && c.earlier < 30:
			select {
			case turns <- struct{}{}:
			case <-ctx.Done():
			}
			askForPause(w, "0.05")
		case c.Data.Key == "99":
			close(turns)
		default:
			select {
			case <-turns:
			case <-ctx.Done():
			}
		}
	})
	assert.Equal(t, movement{Selected: 251, Entered: 251, Delivered: 251}, s.run(0).movement)
}
