package pipeline

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
)

// store writes rows, and keeps those that the target refuses. It gives up early once more than most have been.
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
		return nil, about("the target", err)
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
	return o.missing, about("keep the rejected rows", a.target.SendBatch(ctx, batch).Close())
}

// label is its key for people.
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

// recallRejected fills each feed's set of keys. A replay may leave it with some too many, which does no harm.
func (a *attempt) recallRejected(ctx context.Context) error {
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
	return about("the target", err)
}
