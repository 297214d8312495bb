package audience

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/paging"
)

// Delivery says what was sent for a member, when, by which run and rule, and with what reply.
type Delivery struct {
	ID       string         `bun:"-" json:"id"`
	Audience string         `bun:"-" json:"audience"`
	Key      string         `bun:"key" json:"key"`
	Sequence int64          `bun:"id" json:"sequence"`
	Event    actions.Event  `bun:"event" json:"type"`
	Step     string         `bun:"step" json:"step"`
	Action   string         `bun:"-" json:"action"`
	Status   DeliveryStatus `bun:"status" json:"status"`
	Attempts int            `bun:"attempts" json:"attempts"`
	// Sent and Reply are those of the last attempt.
	Sent   time.Time       `bun:"sent_datetime" json:"sent_at,omitzero"`
	Reply  string          `bun:"reply" json:"reply,omitempty"`
	Record json.RawMessage `bun:"record,type:json" json:"record,omitempty"`
	Ext    json.RawMessage `bun:"-" json:"ext"`
	// RunID is the last run that was to send the delivery. FoundBy is the run that made it due, by the Rule of the audience's Version.
	RunID   string    `bun:"run_id" json:"run_id"`
	FoundBy string    `bun:"-" json:"found_by"`
	Version int       `bun:"-" json:"version"`
	Rule    rule.Node `bun:"-" json:"rule"`

	SelectionID int64 `bun:"selection_id" json:"-"`
}

// Cursor returns the position at which a list continues after this delivery.
func (d Delivery) Cursor() string { return strconv.FormatInt(d.Sequence, 10) }

// DeliveryFilter picks deliveries. An empty field picks all.
type DeliveryFilter struct {
	Audience, Key, RunID string
	Status               DeliveryStatus
	paging.Request
}

// Deliveries lists deliveries, the newest first. Those of a deleted audience are kept.
func (s *Service) Deliveries(ctx context.Context, actor access.Actor, filter DeliveryFilter) ([]Delivery, error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	query := s.DB.NewSelect().Table("sluice.delivery").ColumnExpr(`
		id, key, event, step, status, attempts, sent_datetime, reply, run_id, selection_id,
		coalesce(record, (select record from sluice.selection_member where selection_id = record_id and key = delivery.key)) as record`)
	var audienceID int32
	if filter.Audience != "" {
		var ids []int32
		if err := s.DB.NewRaw(`select id from sluice.audience where lower(name) = lower(?)`, connect.Text(filter.Audience)).Scan(ctx, &ids); err != nil {
			return nil, err
		}
		if len(ids) == 0 {
			return nil, fault.NotFound.New("there is no audience/%s: `sluice get audiences` lists them", filter.Audience)
		}
		audienceID = ids[0]
	}
	// An index on status would slow down every attempt. Deliveries of these statuses are all due, so the index of due deliveries finds them.
	due := slices.Contains([]DeliveryStatus{Pending, Attempted, Failed}, filter.Status)
	if due {
		query.Where("due")
	}
	paging.Filter(query, paging.Equal("key", filter.Key, true), paging.Equal("run_id", filter.RunID, !due),
		paging.EqualID("audience_id", audienceID, !due), paging.Equal("status", filter.Status, false))
	deliveries := []Delivery{}
	if err := filter.NewestSerial(query).Scan(ctx, &deliveries); err != nil {
		return nil, err
	}
	known := selections{}
	for i := range deliveries {
		d := &deliveries[i]
		sel, err := known.get(ctx, s.DB, d.SelectionID)
		if err != nil {
			return nil, err
		}
		step := sel.snapshot.Steps[slices.IndexFunc(sel.snapshot.Steps, func(step resolvedStep) bool { return step.ID == d.Step })]
		d.ID, d.FoundBy = deliveryID(sel.RunID, d.Sequence), sel.RunID
		d.Audience, d.Version, d.Rule = sel.snapshot.Name, sel.snapshot.Version, sel.snapshot.Rule
		d.Step, d.Action, d.Ext = step.Label, step.Action, step.Ext
	}
	return deliveries, nil
}
