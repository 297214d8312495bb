package pipeline

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/rejected"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/paging"
)

// Rejected is a change that the target has refused.
type Rejected struct {
	Pipeline string `json:"pipeline"`
	ID       int64  `json:"id"`
	Table    string `json:"table"`
	Key      string `json:"key,omitempty"`
	Action   string `json:"action" enum:"insert,upsert,update,delete"`
	// Cells are its values as text, by the target's columns.
	Cells   map[string]*string `json:"cells"`
	Reason  string             `json:"reason"`
	TaskID  string             `json:"task_id"`
	Created time.Time          `json:"created_at"`
}

// Cursor is where a list goes on from after this row.
func (r Rejected) Cursor() string { return strconv.FormatInt(r.ID, 10) }

// Rejected reads those of a pipeline from its target, the oldest first.
func (s *Service) Rejected(ctx context.Context, actor access.Actor, name string, page paging.Request) ([]Rejected, error) {
	r, err := s.Resources.Get(ctx, actor, refOf(name))
	if err != nil {
		return nil, err
	}
	after, err := page.Serial()
	if err != nil {
		return nil, err
	}
	route, err := routeOf(ctx, s.DB, r)
	if err != nil {
		return nil, err
	}
	t, err := s.openTarget(ctx, route)
	if err != nil {
		return nil, err
	}
	defer t.close(ctx)
	if there, err := t.hasSavepoints(ctx); err != nil || !there {
		return []Rejected{}, err
	}
	rows, _ := t.Query(ctx, `select id, feed, key, action, columns, fields, error, task_id, create_datetime from `+t.name(rejectedTable)+`
		where pipeline = $1 and id > $2 order by id limit nullif($3, 0)`, route.ID, after, page.Limit)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (Rejected, error) {
		var (
			found   = Rejected{Pipeline: r.Name, Cells: map[string]*string{}}
			key     []byte
			columns []string
			fields  [][]byte
		)
		err := row.Scan(&found.ID, &found.Table, &key, &found.Action, &columns, &fields, &found.Reason, &found.TaskID, &found.Created)
		found.Key = keyLabel(string(key))
		found.Table, _, _ = strings.Cut(found.Table, feedSeparator)
		for i, field := range fields {
			if found.Cells[columns[i]] = nil; field != nil {
				found.Cells[columns[i]] = new(connect.Text(string(field)))
			}
		}
		return found, err
	})
}

// Waiting returns the names of the pipelines that have rejected rows. With a runID, it considers only that run's pipeline.
func (s *Service) Waiting(ctx context.Context, actor access.Actor, runID string) (names []string, err error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	err = s.DB.NewRaw(`
		select distinct pipeline from `+Reports+` reports
		where waiting > 0 and (?0 = '' or 'pipeline/' || pipeline = (select resource from sluice.run where id = ?0)) order by 1`, connect.Text(runID)).Scan(ctx, &names)
	return names, err
}

// Summary implements rejected.Row.
func (r Rejected) Summary() rejected.Summary {
	return rejected.Summary{Kind: KindName, Resource: r.Pipeline, Table: r.Table, Key: r.Key, Action: r.Action, Reason: r.Reason}
}

// store writes rows, and records those that the target refuses. It gives up early once the refusals exceed the limit most.
func (a *attempt) store(ctx context.Context, rows []*row, most int) (missing []*row, err error) {
	if err := a.supersede(ctx, rows); err != nil {
		return nil, err
	}
	o, err := a.target.writeAll(ctx, rows, most)
	if err != nil || len(o.refused) == 0 {
		return o.missing, err
	}
	var waiting int
	if err := a.target.QueryRow(ctx, `select count(*) from `+a.target.name(rejectedTable)+` where pipeline = $1`, a.Route.ID).Scan(&waiting); err != nil {
		return nil, wrap("the target", err)
	}
	if first := o.refused[0]; waiting+len(o.refused) > a.MaxRejected {
		return nil, fault.Invalid.New("more rows would be rejected than maxRejected (%d) allows, so the pipeline stays where it was; one is (%s) of %s: %s. "+
			"Mend the target, replay the %d that wait, or raise the limit", a.MaxRejected, first.label(), first.feed, first.refusal, waiting)
	}
	batch := &pgx.Batch{}
	for _, r := range o.refused {
		var (
			columns []string
			fields  [][]byte
		)
		for place, c := range r.feed.columns {
			if r.has(place) {
				columns, fields = append(columns, c.Name), append(fields, r.values[place])
			}
		}
		batch.Queue(`insert into `+a.target.name(rejectedTable)+` (pipeline, feed, key, action, columns, fields, error, task_id)
			values ($1, $2, $3, $4, $5, $6, $7, $8)`, a.Route.ID, r.feed.name, []byte(r.key), string(r.action), columns, fields, r.refusal, a.task.ID())
		if r.feed.upserts() {
			r.feed.rejected[r.key] = true
		}
		if r.feed.Counters.Rejected++; r.counted != nil {
			*r.counted--
		}
	}
	return o.missing, wrap("keep the rejected rows", a.target.SendBatch(ctx, batch).Close())
}

// label returns the row's key in a form for messages.
func (r *row) label() string { return keyLabel(r.key) }

func keyLabel(key string) string {
	return connect.Text(strings.ReplaceAll(strings.TrimSuffix(key, "\t"), "\t", ", "))
}

// supersede drops the rejected rows of keys that have a newer change.
func (a *attempt) supersede(ctx context.Context, rows []*row) error {
	var (
		feeds []string
		keys  [][]byte
	)
	for _, r := range rows {
		if r.feed.rejected[r.key] {
			delete(r.feed.rejected, r.key)
			feeds, keys = append(feeds, r.feed.name), append(keys, []byte(r.key))
		}
	}
	if keys == nil {
		return nil
	}
	return a.target.exec(ctx, `delete from `+a.target.name(rejectedTable)+`
		where pipeline = $1 and (feed, key) in (select * from unnest($2::text[], $3::bytea[]))`, a.Route.ID, feeds, keys)
}

// loadRejectedKeys fills each feed's set of rejected keys. A replay may leave extra keys in a set, which does no harm.
func (a *attempt) loadRejectedKeys(ctx context.Context) error {
	feeds := map[string]*feed{}
	for _, f := range a.feeds {
		feeds[f.name] = f
	}
	var (
		name string
		key  []byte
	)
	rows, _ := a.target.Query(ctx, `select feed, key from `+a.target.name(rejectedTable)+` where pipeline = $1`, a.Route.ID)
	_, err := pgx.ForEachRow(rows, []any{&name, &key}, func() error {
		if f := feeds[name]; f != nil && f.upserts() {
			f.rejected[string(key)] = true
		}
		return nil
	})
	return wrap("the target", err)
}
