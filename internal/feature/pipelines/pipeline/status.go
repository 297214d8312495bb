package pipeline

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/models"
)

// Reports is pipeline_table with each table's lag, and its pipeline's name. While reports are coming, the lag is as the last
// one found it; without them it grows.
const Reports = `(
	select pipeline_table.*, name as pipeline, case when state <> 'copying' and current_datetime is not null then greatest(0, date_part('epoch',
		case when stop_datetime is null and now() - report_datetime < '3 s' then report_datetime else now() end
		- least(current_datetime, stop_datetime))) end as lag
	from sluice.pipeline_table join sluice.pipeline on pipeline.id = pipeline_id join sluice.resource on resource.id = resource_id where not retired)`

// Status is a pipeline as it last reported.
type Status struct {
	Name   string `json:"name"`
	Source string `json:"source"`
	Target string `json:"target,omitempty"`
	Schema string `json:"schema"`
	Mode   Mode   `json:"mode"`
	Slot   string `json:"slot,omitempty"`
	// Position is the savepoint's, as the source spells it.
	Position   string    `json:"position,omitempty"`
	Continuous bool      `json:"continuous"`
	Paused     bool      `json:"paused"`
	Reported   time.Time `json:"reported_at,omitzero"`
	// Retained is the bytes of WAL that the slot held back when a worker last checked, and Warnings is what needed a look then.
	Retained int64    `json:"retained_bytes,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// The counters, Waiting and Lag are those of all its tables.
	Counters
	Waiting int64         `json:"waiting"`
	Lag     *float64      `json:"lag_seconds,omitempty"`
	Tables  []TableStatus `json:"tables" nullable:"false"`
	LastRun *models.Run   `json:"last_run,omitempty"`
}

// Cursor is where a list goes on from after this pipeline.
func (s Status) Cursor() string { return strings.ToLower(KindName + "/" + s.Name) }

// Stopped counts the pipeline's stopped tables.
func (s Status) Stopped() (n int) {
	for _, t := range s.Tables {
		if t.State == Stopped {
			n++
		}
	}
	return n
}

// List returns the pipelines, by name.
func (s *Service) List(ctx context.Context, actor access.Actor, page paging.Request) ([]Status, error) {
	resources, err := s.Resources.List(ctx, actor, resource.Filter{Kind: KindName, Request: page})
	all := make([]Status, len(resources))
	for i, r := range resources {
		if all[i], err = s.statusOf(ctx, r); err != nil {
			break
		}
	}
	return all, err
}

// Show returns the status of one pipeline, which is named with or without its kind.
func (s *Service) Show(ctx context.Context, actor access.Actor, name string) (Status, error) {
	r, err := s.Resources.Get(ctx, actor, refOf(name))
	if err != nil {
		return Status{}, err
	}
	return s.statusOf(ctx, r)
}

func refOf(name string) string {
	if kind, rest, found := strings.Cut(name, "/"); found && strings.EqualFold(kind, KindName) {
		name = rest
	}
	return strings.ToLower(KindName) + "/" + name
}

func specOf(r *models.Resource) (spec Spec, err error) {
	err = json.Unmarshal(r.Spec, &spec)
	return spec, err
}

func (s *Service) statusOf(ctx context.Context, r *models.Resource) (Status, error) {
	spec, err := specOf(r)
	if err != nil {
		return Status{}, err
	}
	status := Status{
		Name: r.Name, Source: spec.Source, Target: spec.Target, Schema: spec.schemaOf(r.Name), Mode: spec.mode(), Continuous: spec.continuous(),
		Paused: spec.Schedule != nil && spec.Schedule.IsPaused(), Tables: []TableStatus{},
	}
	var (
		id       string
		reported bun.NullTime
		runs     []*models.Run
		cost     Cost
	)
	err = s.DB.NewRaw(`select id, slot, position, report_datetime, retained_bytes, warnings from sluice.pipeline where resource_id = ? and not retired`,
		r.ID).Scan(ctx, &id, &status.Slot, &status.Position, &reported, &cost.Retained, pgdialect.Array(&cost.Warnings))
	route := &NamedRoute{Route: Route{Slot: status.Slot}, Spec: spec}
	status.Retained, status.Warnings = cost.Retained, route.Warnings(cost)
	if status.Reported = reported.Time; err == nil {
		err = s.DB.NewSelect().Model(&status.Tables).ModelTableExpr(Reports+" pipeline_table").ColumnExpr("?TableColumns, lag").
			Where("pipeline_id = ?", id).Order("target", "source").Scan(ctx)
	}
	if err == nil {
		err = s.DB.NewSelect().Model(&runs).Where("lower(resource) = ?", r.Key).Order("create_datetime desc").Limit(1).Scan(ctx)
	}
	if len(runs) > 0 {
		status.LastRun = runs[0]
	}
	for _, t := range status.Tables {
		status.add(t)
	}
	return status, err
}

func (s *Status) add(t TableStatus) {
	s.Read, s.Inserted, s.Updated, s.Deleted = s.Read+t.Read, s.Inserted+t.Inserted, s.Updated+t.Updated, s.Deleted+t.Deleted
	s.Rejected, s.Bytes, s.Waiting = s.Rejected+t.Rejected, s.Bytes+t.Bytes, s.Waiting+t.Waiting
	if t.Lag != nil && (s.Lag == nil || *t.Lag > *s.Lag) {
		s.Lag = t.Lag
	}
}

// State is the state of one of a pipeline's tables.
type State string

// The states.
const (
	Copying   State = "copying"
	Copied    State = "copied" // by each run anew
	Following State = "following"
	Stopped   State = "stopped"
)

// Counters count a table's rows and bytes. They never decrease.
type Counters struct {
	Read     int64 `bun:"read" json:"read"`
	Inserted int64 `bun:"inserted" json:"inserted"`
	Updated  int64 `bun:"updated" json:"updated"`
	Deleted  int64 `bun:"deleted" json:"deleted"`
	Rejected int64 `bun:"rejected" json:"rejected"`
	Bytes    int64 `bun:"bytes" json:"bytes"`
}

// Since returns how much each counter has grown from an earlier value.
func (c Counters) Since(was Counters) models.Counters {
	return models.Counters{
		"read": max(0, c.Read-was.Read), "inserted": max(0, c.Inserted-was.Inserted), "updated": max(0, c.Updated-was.Updated),
		"deleted": max(0, c.Deleted-was.Deleted), "rejected": max(0, c.Rejected-was.Rejected), "bytes": max(0, c.Bytes-was.Bytes),
	}
}

// TableStatus is what a pipeline last reported of one source table, or one query.
type TableStatus struct {
	bun.BaseModel `bun:"table:sluice.pipeline_table,alias:pipeline_table" json:"-"`

	PipelineID string `bun:"pipeline_id,pk" json:"-"`
	To         string `bun:"target,pk" json:"to"`
	// From is empty for a query.
	From  string `bun:"source,pk" json:"from,omitempty"`
	State State  `bun:"state" json:"state"`
	// Detail says why it has stopped.
	Detail string `bun:"detail" json:"detail,omitempty"`
	Counters
	// Waiting is how many rejected rows there are to replay.
	Waiting int64     `bun:"waiting" json:"waiting"`
	Stopped time.Time `bun:"stop_datetime,nullzero" json:"stopped_at,omitzero"`
	// Lag is left out while it is being copied.
	Lag *float64 `bun:"lag,scanonly" json:"lag_seconds,omitempty"`
}
