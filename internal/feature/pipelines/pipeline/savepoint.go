package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/platform/connect"
)

// The tables that pipelines keep in a target's schema.
const savepointTable, rejectedTable = "sluice_savepoint", "sluice_rejected"

// A pipeline has a row for each feed, and one whose feed is "" for itself. The lock is for pipelines that share a schema.
const savepointTables = `
	create table if not exists %s (
		pipeline text, feed text, revision int8 not null default 0, state json not null, primary key (pipeline, feed));
	create table if not exists %s (
		pipeline text, id int8 generated always as identity, feed text not null, key bytea, action text not null, columns text[] not null,
		fields bytea[] not null, error text not null, task_id text not null, create_datetime timestamptz not null default now(),
		primary key (pipeline, id))`

var errOvertaken = errors.New("another attempt has moved the savepoint")

// head is the part of the savepoint that concerns the whole pipeline.
type head struct {
	// Position is 0 until the source has been subscribed to.
	Position Position `json:"position,omitempty"`
	// LogID identifies the log that Position is in, if the source is a LogIdentifier.
	LogID string `json:"log_id,omitempty"`
	// StartAt is the spec's startAt as of the last run, so that a change of it is detected.
	StartAt string `json:"start_at,omitempty"`
	// Resynced and Copied are the last tasks that have begun their resync, and made the copies that each run makes.
	Resynced string `json:"resynced,omitempty"`
	Copied   string `json:"copied,omitempty"`
}

// progress is the part of the savepoint that concerns one feed.
type progress struct {
	// Shape is the source as of the savepoint, and Names has each column's in the target, or "" for one that is left out.
	Shape *Shape   `json:"shape,omitempty"`
	Names []string `json:"names,omitempty"`
	// Renamed has the excluded columns that the source has renamed: the name in the spec, by the name in Shape.
	Renamed map[string]string `json:"renamed,omitempty"`
	// Fingerprint is that of the spec under which the feed was copied.
	Fingerprint string `json:"terms,omitempty"`
	// Copying says that rows are still to be copied: those after a key, if one is given.
	Copying bool     `json:"copying,omitempty"`
	After   []string `json:"after,omitempty"`
	// Replacing says that the table still has its old rows, which the copy replaces in one transaction.
	Replacing bool `json:"replacing,omitempty"`
	// Subset, if it is Partial, has the only rows that are to be copied.
	Subset
	// Mark is that of the first snapshot that it was read in.
	Mark *Mark `json:"mark,omitempty"`
	// Storage is the source's as of the last time that the target was known to have all its unlogged changes.
	Storage *Storage `json:"storage,omitempty"`
	// Seen has the partitions that Storage lacks and that rows have come from, with the transaction of the first row.
	Seen map[string]Transaction `json:"seen,omitempty"`
	// Stopped says why it takes no more changes.
	Stopped  string   `json:"stopped,omitempty"`
	Counters Counters `json:"counters"`
}

func (t *target) hasSavepoints(ctx context.Context) (there bool, err error) {
	err = t.QueryRow(ctx, `
		select count(*) = 2 from pg_class join pg_namespace on pg_namespace.oid = relnamespace where nspname = $1 and relname in ($2, $3)`,
		t.route.Schema, savepointTable, rejectedTable).Scan(&there)
	return there, wrap("the target", err)
}

// load reads the savepoint, which is empty before the first run.
func (t *target) load(ctx context.Context) (h head, feeds map[string]progress, err error) {
	feeds = map[string]progress{}
	if there, err := t.hasSavepoints(ctx); err != nil || !there {
		return h, feeds, err
	}
	var (
		feed     string
		revision int64
		state    []byte
	)
	rows, _ := t.Query(ctx, `select feed, revision, state from `+t.name(savepointTable)+` where pipeline = $1 order by feed`, t.route.ID)
	_, err = pgx.ForEachRow(rows, []any{&feed, &revision, &state}, func() error {
		if feed == "" {
			t.revision = revision
			return json.Unmarshal(state, &h)
		}
		var p progress
		err := json.Unmarshal(state, &p)
		feeds[feed] = p
		return err
	})
	return h, feeds, wrap("read the savepoint", err)
}

// beginFirst begins the first transaction of an attempt, and creates the schema and the savepoint's tables if they are missing.
func (t *target) beginFirst(ctx context.Context) error {
	// Asked first, since `if not exists` needs the right to create.
	var schema bool
	err := t.exec(ctx, `begin; set constraints all immediate`)
	if err == nil && t.revision == 0 {
		err = t.exec(ctx, `select pg_advisory_xact_lock(hashtext('sluice schema ' || $1))`, t.route.Schema)
	}
	if err == nil {
		err = t.QueryRow(ctx, `select exists (select from pg_namespace where nspname = $1)`, t.route.Schema).Scan(&schema)
	}
	if err == nil && !schema {
		err = t.exec(ctx, `create schema `+connect.QuoteName(t.route.Schema))
	}
	if err == nil && t.revision == 0 {
		err = t.exec(ctx, fmt.Sprintf(savepointTables, t.name(savepointTable), t.name(rejectedTable)))
		if err == nil {
			err = t.exec(ctx, `insert into `+t.name(savepointTable)+` values ($1, '', 0, '{}') on conflict do nothing`, t.route.ID)
		}
	}
	if err != nil {
		return err
	}
	return t.advance(ctx)
}

func (t *target) inTransaction() bool { return t.PgConn().TxStatus() != 'I' }

// begin does nothing inside a transaction.
func (t *target) begin(ctx context.Context) error {
	if t.inTransaction() {
		return nil
	}
	// A deferred constraint would fail the commit, and name no row.
	if err := t.exec(ctx, `begin; set constraints all immediate`); err != nil {
		return err
	}
	return t.advance(ctx)
}

func (t *target) advance(ctx context.Context) error {
	err := t.QueryRow(ctx, `update `+t.name(savepointTable)+` set revision = revision + 1
		where pipeline = $1 and feed = '' and revision = $2 returning revision`, t.route.ID, t.revision).Scan(&t.revision)
	if errors.Is(err, pgx.ErrNoRows) {
		return errOvertaken
	}
	return wrap("move the savepoint", err)
}

// commit saves the head, and the feeds that have changed, with all that has been written.
func (t *target) commit(ctx context.Context, h head, feeds []*feed) error {
	if err := t.begin(ctx); err != nil {
		return err
	}
	names, states := []string{""}, []any{h}
	for _, f := range feeds {
		if f.changed {
			names, states, f.changed = append(names, f.name), append(states, f.progress), false
		}
	}
	batch := &pgx.Batch{}
	batch.Queue(`insert into `+t.name(savepointTable)+` (pipeline, feed, state) select $1, unnest($2::text[]), json_array_elements($3)
		on conflict (pipeline, feed) do update set state = excluded.state`, t.route.ID, names, states)
	batch.Queue(`commit`)
	return wrap("commit in the target", t.SendBatch(ctx, batch).Close())
}
