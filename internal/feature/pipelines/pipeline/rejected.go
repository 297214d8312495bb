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
		found.Table, _, _ = strings.Cut(found.Table, feedMark)
		for i, field := range fields {
			if found.Cells[columns[i]] = nil; field != nil {
				found.Cells[columns[i]] = new(connect.Text(string(field)))
			}
		}
		return found, err
	})
}

// Waiting names the pipelines that have rejected rows or, where a run is given, the one that it is of, if that has any.
func (s *Service) Waiting(ctx context.Context, actor access.Actor, runID string) (names []string, err error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	err = s.DB.NewRaw(`
		select distinct pipeline from `+Reports+` reports
		where waiting > 0 and (?0 = '' or 'pipeline/' || pipeline = (select resource from sluice.run where id = ?0)) order by 1`, connect.Text(runID)).Scan(ctx, &names)
	return names, err
}

// Summary makes it a rejected.Row.
func (r Rejected) Summary() rejected.Summary {
	return rejected.Summary{Kind: KindName, Resource: r.Pipeline, Table: r.Table, Key: r.Key, Action: string(r.Action), Reason: r.Reason}
}
