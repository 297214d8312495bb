package audience

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/worker"
)

const (
	maxPageDeliveries = 2000
	maxPageBytes      = 8 << 20 // of records
)

// page is a set of deliveries that are marked as attempted together. A crash repeats at most one page.
type page struct {
	items   []*item
	batches []*batch
	marked  time.Time
	probe   bool // the page only tests whether the receiver is back, and does not move the checkpoint

	// The results of its calls.
	served               int // members, in the calls that were answered
	answered, unanswered int // calls
	timedOut             bool
	lastFailure          string
	stepFault            string        // why no call of this step can succeed
	pause, limited       time.Duration // as the receiver asked; until the limit admits a call
}

type item struct {
	actions.Delivery
	selectionID        int64
	recordID           int64 // the selection that froze its record
	attempts, failures int32
	status             DeliveryStatus
	sent               *time.Time // nil if it was not
	stale              bool       // its record is to be read again before its next call
}

// pendingInRange selects the step's deliveries in the range that are still to be tried. Its arguments come from rangeArgs. It
// leaves out the rows that a newer run has taken over, which matters if this task is retried.
const pendingInRange = `audience_id = $1 and step = $2 and due and key >= $3 and key < $4 and run_id = $5 and status <> 'failed'`

// pastEveryKey ends the last range, so that one condition bounds the index scan of each.
var pastEveryKey = strings.Repeat(string(utf8.MaxRune), dataset.MaxKeyBytes/utf8.UTFMax+1)

func (c *deliverer) rangeArgs(from string, more ...any) []any {
	return append([]any{c.AudienceID, c.step.ID, max(from, c.From), cmp.Or(c.To, pastEveryKey), c.RunID}, more...)
}

// withIndexScans makes fn's statements use indexes. Statistics know nothing of the deliveries that a run has just made, so
// the planner would read the whole range, or the whole table, for each page.
func withIndexScans(ctx context.Context, tx worker.Tx, fn func(*pgx.Conn) error) error {
	const plans = `set local enable_seqscan to %[1]s; set local enable_bitmapscan to %[1]s;
		set local enable_hashjoin to %[1]s; set local enable_mergejoin to %[1]s`
	return tx.Pgx(func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, fmt.Sprintf(plans, "off"))
		if err == nil {
			err = fn(conn)
		}
		if err == nil {
			_, err = conn.Exec(ctx, fmt.Sprintf(plans, "default")) // an action's Commit may follow
		}
		return err
	})
}

// loadPage marks the next page as attempted, and returns nil if there is none. The page's size follows how much of the last page was answered.
func (c *deliverer) loadPage(ctx context.Context, tx worker.Tx, lastServed int) (*page, error) {
	const candidates = `select ctid, id, key, attempts, failures, selection_id, record_id, record::text as sent_with from sluice.delivery where ` + pendingInRange
	p, least := &page{marked: time.Now(), probe: c.Outages > 0}, c.action.Batch*c.action.Concurrency
	from, size, round := c.Next, min(max(2*least, 4*lastServed), maxPageDeliveries), c.Round
	picked, order := candidates+` and failures <= $8 order by key limit $6`, `key`
	if p.probe {
		// A probe has the deliveries that failed most and those that failed least, and the two take turns to go first. That is
		// because a receiver may always fail some members, or fail every member's first call.
		picked = `(` + candidates + ` and failures <= $8 order by failures desc, key limit $6)
			union (` + candidates + ` order by failures, random() limit $6)`
		from, size, round = "", min(max(c.action.Batch, least/2), maxPageDeliveries), c.snapshot.retry().Max
		order = []string{`failures desc`, `failures`}[c.Outages%2]
	}
	err := withIndexScans(ctx, tx, func(conn *pgx.Conn) error {
		rows, err := conn.Query(ctx, `
			with page as materialized (
				select * from (
					select picked.*, record, sum(pg_column_size(record)) over (order by key rows between unbounded preceding and 1 preceding) as before
					from (`+picked+`) picked left join lateral (
						select record from sluice.selection_member where selection_id = record_id and key = picked.key offset 0) frozen on true) sized
				where coalesce(before, 0) < $7
			), marked as (
				update sluice.delivery set status = 'attempted', attempts = attempts + 1, stale = false where ctid = any (array(select ctid from page)))
			select id, key, attempts + 1, failures, selection_id, record_id, coalesce(sent_with, record::text, '{}')
			from page order by `+order, c.rangeArgs(from, size, maxPageBytes, round)...)
		if err != nil {
			return err
		}
		p.items, err = pgx.CollectRows(rows, scanItem)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("mark deliveries as attempted: %w", err)
	}
	if len(p.items) == 0 {
		return nil, nil
	}
	return p, c.assignIDs(ctx, tx, p.items)
}

func scanItem(row pgx.CollectableRow) (*item, error) {
	var (
		it     item
		record []byte
	)
	err := row.Scan(&it.Sequence, &it.Key, &it.attempts, &it.failures, &it.selectionID, &it.recordID, &record)
	it.Record = json.RawMessage(record)
	return &it, err
}

// assignIDs gives each delivery its id and time. Both come from the run that made it due, so they stay the same when a later run retries.
func (c *deliverer) assignIDs(ctx context.Context, tx worker.Tx, items []*item) error {
	known := selections{c.ID: c.selection}
	zone, err := c.snapshot.Zone.Load() // which a sql step gives its session on MySQL
	if err != nil {
		return err
	}
	for _, it := range items {
		sel, err := known.get(ctx, tx, it.selectionID)
		if err != nil {
			return err
		}
		it.ID, it.Time = deliveryID(sel.RunID, it.Sequence), sel.snapshot.Fired.In(zone)
	}
	return nil
}

// deliveryID returns a delivery's id. The run's id makes it unique among installations too, which the sequence alone is not.
func deliveryID(runID string, sequence int64) string {
	return "msg_" + runID + "_" + strconv.FormatInt(sequence, 10)
}

// nextRound returns the fewest failures that a delivery still to be tried has had, or nil if there is none.
func (c *deliverer) nextRound(ctx context.Context, tx worker.Tx) (round *int, err error) {
	err = withIndexScans(ctx, tx, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `select min(failures) from sluice.delivery where `+pendingInRange, c.rangeArgs("")...).Scan(&round)
	})
	return round, err
}
