package pipeline

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/notice"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

const reportInterval = time.Second

// reporter copies the savepoint's counters into Sluice's own database, where they are shown. A run counts the difference
// between the savepoint and that copy, so a crash between the two commits loses no count.
type reporter struct {
	reported map[string]TableStatus // by feed
	at       time.Time
	tally    reportCheckpoint
	// told is what the channels last heard of from a continuous run.
	told *alertState
	// yielding says that a continuous run is to end.
	yielding bool
}

// reportCheckpoint is the task's checkpoint.
type reportCheckpoint struct {
	Revision int64 `json:"revision"`
	Rejected int64 `json:"rejected"`
}

// alertState is what a continuous run tells its channels of.
type alertState struct {
	stopped  string
	rejected bool
}

func (a *attempt) loadReport(ctx context.Context) error {
	var tables []TableStatus
	err := a.DB.NewSelect().Model(&tables).Where("pipeline_id = ?", a.Route.ID).Scan(ctx)
	a.reported = map[string]TableStatus{}
	for _, t := range tables {
		a.reported[t.To+feedSeparator+t.From] = t
	}
	if err != nil {
		return err
	}
	return a.task.Resume(&a.tally)
}

// markBegun records that the route may have a slot and a savepoint, which must be released when it is retired.
func (a *attempt) markBegun(ctx context.Context) error {
	var current []time.Time
	err := a.DB.NewRaw(`update sluice.pipeline set begun = true where id = ? and not retired returning coalesce(current_datetime, '0001-01-01Z')`,
		a.Route.ID).Scan(ctx, &current)
	if err == nil && len(current) == 0 {
		return errNoRoute
	}
	if err == nil {
		a.current = current[0]
	}
	return err
}

// reportSoon reports at most once in each reportInterval. Call it only when the target has committed all that is counted.
func (a *attempt) reportSoon(ctx context.Context) error {
	if time.Since(a.at) < reportInterval {
		return nil
	}
	waiting, err := a.target.waiting(ctx)
	if err != nil {
		return err
	}
	first := a.at.IsZero()
	if !first { // an attempt that only gets this far has made no progress, and is no recovery
		a.tally.Revision = a.target.revision
	}
	a.at = time.Now()
	err = a.task.Checkpoint(ctx, &a.tally, func(ctx context.Context, tx worker.Tx) error { return a.report(ctx, tx, waiting) })
	if err != nil || !a.Continuous || first {
		return err
	}
	return a.notify(ctx, alertState{strings.Join(a.stopped(), "; "), len(waiting) > 0})
}

// waiting counts the rejected rows, by feed.
func (t *target) waiting(ctx context.Context) (map[string]int64, error) {
	var (
		counts = map[string]int64{}
		feed   string
		count  int64
	)
	rows, _ := t.Query(ctx, `select feed, count(*) from `+t.name(rejectedTable)+` where pipeline = $1 group by feed`, t.route.ID)
	_, err := pgx.ForEachRow(rows, []any{&feed, &count}, func() error { counts[feed] = count; return nil })
	return counts, wrap("the target", err)
}

func (f *feed) state() State {
	switch {
	case f.Stopped != "":
		return Stopped
	case f.Copying:
		return Copying
	case f.logged():
		return Following
	default:
		return Copied
	}
}

func (a *attempt) reportTables(ctx context.Context, tx worker.Tx, waiting map[string]int64) error {
	var changed []TableStatus
	for name, was := range a.reported {
		if !slices.ContainsFunc(a.feeds, func(f *feed) bool { return f.name == name }) {
			if _, err := tx.NewDelete().Model(&was).WherePK().Exec(ctx); err != nil {
				return err
			}
			delete(a.reported, name)
		}
	}
	for _, f := range a.feeds {
		was := a.reported[f.name]
		now := TableStatus{
			PipelineID: a.Route.ID, To: f.to, From: f.from, State: f.state(), Detail: connect.Text(f.Stopped), Counters: f.Counters,
			Waiting: waiting[f.name], Stopped: was.Stopped,
		}
		if f.Stopped == "" {
			now.Stopped = time.Time{}
		} else if was.Stopped.IsZero() {
			now.Stopped = time.Now()
		}
		if now == was {
			continue
		}
		for name, gain := range f.Counters.Since(was.Counters) {
			if gain > 0 {
				tx.Count(name, gain)
			}
		}
		a.tally.Rejected += max(0, f.Counters.Rejected-was.Rejected)
		a.reported[f.name], changed = now, append(changed, now)
	}
	if changed == nil {
		return nil
	}
	_, err := tx.NewInsert().Model(&changed).On("conflict (pipeline_id, target, source) do update").Returning("NULL").Exec(ctx)
	return err
}

func (a *attempt) report(ctx context.Context, tx worker.Tx, waiting map[string]int64) error {
	if err := a.reportTables(ctx, tx, waiting); err != nil {
		return err
	}
	var position string
	if a.head.Position != 0 {
		position = a.source.Format(a.head.Position)
	}
	return tx.NewRaw(`
		update sluice.pipeline set position = ?1, current_datetime = ?2, report_datetime = ?3 from sluice.resource where pipeline.id = ?0 and resource.id = resource_id
		returning ?4 and (version <> ?5 or retired or exists (select from sluice.run where lane = resource.key and status = 'queued'))`,
		a.Route.ID, position, bun.NullZero(a.current), time.Now(), a.Continuous, a.Version).Scan(ctx, &a.yielding)
}

// stopped says which feeds have stopped, and why.
func (a *attempt) stopped() (lines []string) {
	for _, f := range a.feeds {
		if f.Stopped != "" {
			lines = append(lines, fmt.Sprintf("%s has stopped: %s. `sluice pipeline resync %s --table %s` copies it anew", f, f.Stopped, a.Name, f.to))
		}
	}
	return lines
}

// notify tells the channels of a change in a continuous run's alerts. Other runs tell them when they end.
func (a *attempt) notify(ctx context.Context, now alertState) error {
	if a.told != nil && *a.told == now {
		return nil
	}
	a.told = &now
	return a.Engine.InTx(ctx, func(ctx context.Context, tx *engine.Tx) error {
		r := &models.Resource{ID: a.Route.ResourceID}
		err := tx.NewSelect().Model(r).WherePK().Scan(ctx)
		if err == nil && now.stopped != "" {
			err = notice.Raise(ctx, tx, r, models.OnFailure, "stopped a table", connect.Text(now.stopped))
		} else if err == nil {
			err = notice.Clear(ctx, tx, r, models.OnFailure)
		}
		switch {
		case err != nil:
			return err
		case now.rejected:
			return notice.Raise(ctx, tx, r, models.OnRejected, "rejected rows", "`sluice rejected list pipeline/"+a.Name+"` shows them.")
		}
		return notice.Clear(ctx, tx, r, models.OnRejected)
	})
}

func (a *attempt) finish(ctx context.Context) error {
	waiting, err := a.target.waiting(ctx)
	if err != nil {
		return err
	}
	return a.task.Finish(ctx, func(ctx context.Context, tx worker.Tx) error {
		if err := a.report(ctx, tx, waiting); err != nil {
			return err
		}
		if stopped := a.stopped(); stopped != nil {
			tx.Count("failed", int64(len(stopped)))
			tx.Partial(strings.Join(stopped, "; "))
		} else if a.tally.Rejected > 0 {
			tx.Partial(fmt.Sprintf("the target has refused %d rows: `sluice rejected list pipeline/%s` shows them", a.tally.Rejected, a.Name))
		}
		return nil
	})
}
