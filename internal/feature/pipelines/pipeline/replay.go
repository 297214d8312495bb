package pipeline

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

// StartReplay starts a run that offers a pipeline's rejected rows to the target again.
func (s *Service) StartReplay(ctx context.Context, actor access.Actor, name string) (*models.Run, error) {
	return s.startRun(ctx, actor, name, "pipeline.replay", func(*Spec) (resource.RunOptions, error) { return resource.RunOptions{Replay: true}, nil })
}

// Replay writes a pipeline's rejected rows to the target again, in one transaction. It does not connect to the source.
func (s *Service) Replay(ctx context.Context, task worker.Task, args Args) (err error) {
	a := &attempt{Service: s, Args: args, task: task}
	if a.target, err = s.openTarget(ctx, args.Route); err != nil {
		return err
	}
	defer a.target.close(ctx)
	if err := a.loadState(ctx); err != nil || a.target.revision == 0 {
		return err
	}
	if err := a.target.begin(ctx); err != nil {
		return err
	}
	var rows []*row
	for _, f := range a.feeds {
		if f.Shape == nil || f.Fingerprint != f.fingerprint() { // the next run copies it anew
			continue
		}
		if rows, err = a.readRejected(ctx, f, rows); err != nil {
			return wrap(f.String(), err)
		}
	}
	refused, err := a.rewriteRejected(ctx, rows)
	if err != nil {
		return err
	}
	waiting, err := a.target.waiting(ctx)
	if err != nil {
		return err
	}
	return task.Finish(ctx, func(ctx context.Context, tx worker.Tx) error {
		if tx.Count("replayed", int64(len(rows)-len(refused))); refused != nil {
			tx.Count("rejected", int64(len(refused)))
			tx.Partial(fmt.Sprintf("the target still refuses %d rows; one is (%s) of %s: %s", len(refused), refused[0].label(), refused[0].feed, refused[0].refusal))
		}
		return a.reportTables(ctx, tx, waiting)
	})
}

// readRejected appends a feed's rejected rows to rows, in the feed's current layout.
func (a *attempt) readRejected(ctx context.Context, f *feed, rows []*row) ([]*row, error) {
	type stored struct {
		ID      int64
		Key     []byte
		Action  action
		Columns []string
		Fields  [][]byte
	}
	result, _ := a.target.Query(ctx, `select id, key, action, columns, fields from `+a.target.name(rejectedTable)+`
		where pipeline = $1 and feed = $2 order by id`, a.Route.ID, f.name)
	all, err := pgx.CollectRows(result, pgx.RowToStructByPos[stored])
	if err != nil || len(all) == 0 {
		return rows, err
	}
	if err := a.target.shapeTable(ctx, f, ownerComment(a.Name), false); err != nil {
		return nil, err
	}
	for _, s := range all {
		r := &row{id: s.ID, feed: f, action: s.Action, key: string(s.Key), values: make([][]byte, len(f.columns)), omitted: make([]bool, len(f.columns))}
		for place, c := range f.columns {
			if i := slices.Index(s.Columns, c.Name); i >= 0 {
				r.values[place] = s.Fields[i]
			} else {
				r.omitted[place] = true
			}
		}
		rows = append(rows, r)
	}
	return rows, nil
}

// rewriteRejected writes rejected rows, keeps those that are refused again, and commits.
func (a *attempt) rewriteRejected(ctx context.Context, rows []*row) (refused []*row, err error) {
	o, err := a.target.writeAll(ctx, rows, math.MaxInt)
	if err != nil {
		return nil, err
	}
	refused = o.refused
	for _, r := range o.missing {
		if !r.marksGone() {
			r.refusal, refused = "it is a change to a row that the target has lost: resync the table", append(refused, r)
		}
	}
	table, batch, kept := a.target.name(rejectedTable), &pgx.Batch{}, map[int64]bool{}
	for _, r := range refused {
		kept[r.id] = true
		batch.Queue(`update `+table+` set error = $3 where pipeline = $1 and id = $2`, a.Route.ID, r.id, r.refusal)
	}
	for _, r := range rows {
		if !kept[r.id] {
			batch.Queue(`delete from `+table+` where pipeline = $1 and id = $2`, a.Route.ID, r.id)
		}
	}
	if err := a.target.SendBatch(ctx, batch).Close(); err != nil {
		return nil, wrap("the target", err)
	}
	return refused, a.target.commit(ctx, a.head, a.feeds)
}
