package engine

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/platform/connect"
)

// cancelCheckInterval is the longest time between two checks of whether a task has been cancelled.
const cancelCheckInterval = 500 * time.Millisecond

// leases keeps a runner's attempts alive, and stops those that were cancelled or taken over.
type leases struct {
	*Engine

	mu   sync.Mutex
	held map[*attempt]time.Time // when each attempt's lease was last confirmed

	conn *bun.Conn // kept open, so that a renewal waits neither for a new connection nor for a handler
}

func (l *leases) hold(a *attempt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held[a] = a.started
}

func (l *leases) drop(a *attempt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.held, a)
}

func (l *leases) run(ctx context.Context) {
	defer l.disconnect()
	l.Every(ctx, "renew leases", min(l.Lease/5, cancelCheckInterval), nil, l.runOnce)
}

func (l *leases) runOnce(ctx context.Context) error {
	l.mu.Lock()
	held := maps.Clone(l.held)
	l.mu.Unlock()
	if len(held) == 0 {
		return nil
	}
	asked := time.Now()
	cancelled, err := l.renew(ctx, held)
	if err != nil {
		l.disconnect()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for a, confirmed := range held {
		isCancelled, current := cancelled[a.task.Token]
		_, running := l.held[a]
		switch {
		case !running || a.finished.Load():
		case isCancelled:
			a.stop(errCancelled)
		case current:
			l.held[a] = asked
		case err == nil && a.committing.TryLock(): // during a commit, the attempt itself may have cleared the token
			if !a.finished.Load() {
				a.stop(errLeaseLost)
			}
			a.committing.Unlock()
		case time.Since(confirmed) > l.Lease:
			// Another worker may have the task by now, so this attempt must stop making calls.
			a.stop(errLeaseLost)
		}
	}
	return err
}

// renew extends the leases and saves what the attempts have logged. It returns, by token, whether each attempt that
// still has its task was cancelled.
func (l *leases) renew(ctx context.Context, held map[*attempt]time.Time) (map[string]bool, error) {
	ctx, cancel := context.WithTimeout(ctx, l.Lease/3)
	defer cancel()
	if l.conn == nil {
		conn, err := l.db.Conn(connect.WithShare(ctx, connect.Leases))
		if err != nil {
			return nil, err
		}
		l.conn = &conn
	}
	var tokens, tasks, logs []string
	for a := range held {
		tokens, tasks = append(tokens, a.task.Token), append(tasks, a.task.ID)
		logs = append(logs, connect.Text(l.redact(a.logLines.textIfChanged())))
	}
	var current []struct {
		Token           string
		CancelRequested bool
	}
	// A locked row belongs to an attempt that is just ending. To save writes, a lease is extended only after a tenth of it has
	// passed.
	err := l.conn.NewRaw(`
		with renewed as (
			update sluice.task_attempt set lease_datetime = now() + ?3::interval, log = coalesce(nullif(held.log, ''), task_attempt.log)
			from unnest(?0::text[], ?2::text[]) held (token, log), lateral (
				select id from sluice.task_attempt
				where id = held.token and end_datetime is null
					and (held.log <> '' or lease_datetime < now() + ?3::interval * 0.9)
				for no key update skip locked) open
			where task_attempt.id = open.id and task_attempt.id = any (?0::text[]))
		select token, cancel_requested from sluice.task where id = any (?1::text[]) and token is not null`,
		array(tokens), array(tasks), array(logs), interval(l.Lease)).Scan(ctx, &current)
	if err != nil {
		return nil, err
	}
	cancelled := make(map[string]bool, len(current))
	for _, row := range current {
		cancelled[row.Token] = row.CancelRequested
	}
	return cancelled, nil
}

func (l *leases) disconnect() {
	if l.conn != nil {
		_ = l.conn.Close() // it is given up because it failed, or at shutdown
		l.conn = nil
	}
}

// slotsByRun counts, for each run, the attempts that hold a slot in one priority of one queue.
func (l *leases) slotsByRun(queue string, priority int) map[string]int {
	l.mu.Lock()
	defer l.mu.Unlock()
	slots := map[string]int{}
	for a := range l.held {
		if a.task.Queue == queue && a.task.Priority == priority && !a.slotsReleased.Load() {
			slots[a.task.RunID]++
		}
	}
	return slots
}
