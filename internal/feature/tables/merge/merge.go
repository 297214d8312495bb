// Package merge writes source rows and keeps the main tables a pure function of them.
//
// Whatever changes the source rows of some keys then recomputes those keys' main rows from all their source rows, in
// the same transaction and under one advisory lock for the record type. Each holder of the lock sees what the one
// before it committed, so the order of files, pages, workers and retries does not matter. Row locks would not do,
// since a main row may not exist yet, and a lock for each key overflows PostgreSQL's lock table.
//
// A dated archive has every column, so a key with only such sources takes its highest-ranked row whole, in SQL (by_row.go).
// An import has only the columns of its file, and an edit only those that it changed. A key with such a source is merged
// column by column, in Go (by_column.go). The same Go code explains any row.
//
// The caller holds the URI's row in archive, at least FOR KEY SHARE.
package merge

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/connect"
)

// Page is some of the records of one URI. No two of them have the same key.
type Page struct {
	Type    *record.Type
	URI     string
	Records []record.Record
}

// Keys lists the keys of the page's records.
func (p Page) Keys() []string {
	keys := make([]string, len(p.Records))
	for i, r := range p.Records {
		keys[i] = r.Key
	}
	return keys
}

// Changes counts keys by what happened to their main rows.
type Changes struct{ Inserted, Updated int64 }

// Add merges a page whose URI has no source rows for its keys yet.
func Add(ctx context.Context, conn *pgx.Conn, page Page) (Changes, error) {
	// Writing in key order walks each index once, from end to end.
	slices.SortFunc(page.Records, func(a, b record.Record) int { return strings.Compare(a.Key, b.Key) })
	// The copy comes before the lock, so that pages copy in parallel. Nobody else writes these rows.
	if err := page.copyTo(ctx, conn, page.Type.SourceTable()); err != nil {
		return Changes{}, err
	}
	var (
		batch    pgx.Batch
		inserted []string
	)
	queueLock(&batch, page.Type)
	if !page.Type.IsTag() {
		batch.Queue(insertNewKeysSQL(page.Type), page.URI).QueryRow(func(row pgx.Row) error { return row.Scan(&inserted) })
	}
	if err := connect.SendBatch(ctx, conn, &batch); err != nil {
		return Changes{}, fmt.Errorf("merge into %s: %w", page.Type.Name, err)
	}
	changes, err := recompute(ctx, conn, page.Type, without(page.Keys(), inserted))
	changes.Inserted += int64(len(inserted))
	return changes, err
}

func without(keys, some []string) []string {
	if len(some) == len(keys) {
		return nil
	}
	leave := make(map[string]bool, len(some))
	for _, key := range some {
		leave[key] = true
	}
	return slices.DeleteFunc(keys, func(key string) bool { return leave[key] })
}

// Replace merges a page in place of whatever source rows its URI has for its keys.
func Replace(ctx context.Context, conn *pgx.Conn, page Page) (Changes, error) {
	t, keys := page.Type, page.Keys()
	columns := t.SourceColumns()
	_, err := conn.Exec(ctx, fmt.Sprintf(`create temporary table incoming on commit drop as select %s from %s with no data`,
		columnList("", columns), t.SourceTable()))
	if err != nil {
		return Changes{}, err
	}
	if err := page.copyTo(ctx, conn, "incoming"); err != nil {
		return Changes{}, err
	}
	if err := Lock(ctx, conn, t); err != nil {
		return Changes{}, err
	}
	var dropped []string
	if t.IsTag() { // a shorter list has fewer rows
		if dropped, err = deleteSources(ctx, conn, t, page.URI, keys, `and id not in (select id from incoming)`); err != nil {
			return Changes{}, err
		}
	}
	if _, err := conn.Exec(ctx, upsert(t.SourceTable(), columns, `select * from incoming`)); err != nil {
		return Changes{}, fmt.Errorf("replace rows of %s: %w", t.SourceTable(), err)
	}
	changes, err := recompute(ctx, conn, t, keys)
	if err != nil {
		return Changes{}, err
	}
	return changes, deleteUnusedTags(ctx, conn, dropped)
}

// Remove deletes the source rows that a URI has for some keys, and recomputes those keys.
func Remove(ctx context.Context, conn *pgx.Conn, t *record.Type, uri string, keys []string) error {
	if err := Lock(ctx, conn, t); err != nil {
		return err
	}
	dropped, err := deleteSources(ctx, conn, t, uri, keys, "")
	if err != nil {
		return err
	}
	if _, err := recompute(ctx, conn, t, keys); err != nil {
		return err
	}
	if t.IsTag() {
		return deleteUnusedTags(ctx, conn, dropped)
	}
	_, err = conn.Exec(ctx, fmt.Sprintf(`
		delete from %s where id = any (array(
			select key from unnest($1::text[]) key where not exists (select from %s where %s = key offset 0)))`,
		t.Name, t.SourceTable(), t.Key), keys)
	return err
}

// RemoveBatch calls Remove for up to limit of a URI's keys, and returns how many it found.
func RemoveBatch(ctx context.Context, conn *pgx.Conn, t *record.Type, uri string, limit int) (int, error) {
	var keys []string
	if err := Lock(ctx, conn, t); err != nil {
		return 0, err
	}
	query := fmt.Sprintf(`select %s::text from %s where uri = $1`, t.Key, t.SourceTable())
	if t.IsTag() {
		query += ` and coalesce(seq, 0) = 0` // one row of each list
	}
	if err := conn.QueryRow(ctx, `select array(`+query+` limit $2)`, uri, limit).Scan(&keys); err != nil {
		return 0, err
	}
	return len(keys), Remove(ctx, conn, t, uri, keys)
}

// deleteSources deletes a URI's source rows for some keys, and returns the ids of the tags that those rows named.
func deleteSources(ctx context.Context, conn *pgx.Conn, t *record.Type, uri string, keys []string, condition string) ([]string, error) {
	tag := "null"
	if t.IsTag() {
		tag = "tag_id"
	}
	var tags []string
	err := conn.QueryRow(ctx, fmt.Sprintf(`
		with deleted as (delete from %s where %s = any ($2::text[]) and uri = $1 %s returning %s::text as tag)
		select array(select distinct tag from deleted where tag is not null)`,
		t.SourceTable(), t.Key, condition, tag), uri, keys).Scan(&tags)
	if err != nil {
		return nil, fmt.Errorf("delete rows of %s: %w", t.SourceTable(), err)
	}
	return tags, nil
}

// Lock keeps others from changing a type's rows until the transaction ends. It also restricts the planner to index lookups, since
// tables that are being filled have no statistics yet. And it sets the time zone to UTC, in which decide compares times.
func Lock(ctx context.Context, conn *pgx.Conn, t *record.Type) error {
	var batch pgx.Batch
	queueLock(&batch, t)
	return connect.SendBatch(ctx, conn, &batch)
}

func queueLock(batch *pgx.Batch, t *record.Type) {
	name, planning := t.Name, "force_generic_plan" // planning rows this wide costs as much as merging a hundred
	if t.IsTag() {
		name, planning = "tag", "force_custom_plan" // both kinds of list write the table tag
	}
	batch.Queue(`
		select pg_advisory_xact_lock(hashtext('sluice merge'), hashtext($1)),
			set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
			set_config('plan_cache_mode', $2, true), set_config('timezone', 'UTC', true)`, name, planning)
}

func (p Page) copyTo(ctx context.Context, conn *pgx.Conn, table string) error {
	stream := net.Buffers{[]byte(connect.CopyHeader)}
	for _, r := range p.Records {
		stream = append(stream, r.Tuples)
	}
	stream = append(stream, []byte(connect.CopyTrailer))
	statement := fmt.Sprintf(`copy %s (%s) from stdin (format binary)`, table, columnList("", p.Type.SourceColumns()))
	if _, err := conn.PgConn().CopyFrom(ctx, &stream, statement); err != nil {
		return fmt.Errorf("copy into %s: %w", table, err)
	}
	return nil
}

// upsert returns a statement that writes the rows of a query, and skips those that would not change. The first column is the id.
func upsert(table string, columns []string, query string) string {
	rest := columns[1:]
	return fmt.Sprintf(`
		insert into %[1]s as old (%[2]s) %[3]s
		on conflict (id) do update set (%[4]s, update_datetime) = (%[5]s, now()) where (%[6]s) is distinct from (%[5]s)`,
		table, columnList("", columns), query, columnList("", rest), columnList("excluded.", rest), columnList("old.", rest))
}

func columnList(prefix string, columns []string) string {
	return prefix + `"` + strings.Join(columns, `", `+prefix+`"`) + `"`
}

// DescribeImport records the columns that an imported file has, and when it was uploaded. Call it before the file's
// pages merge. A zero time keeps the one that is recorded.
func DescribeImport(ctx context.Context, conn *pgx.Conn, uri string, columns []string, uploaded time.Time) error {
	var at *time.Time
	if !uploaded.IsZero() {
		at = &uploaded
	}
	_, err := conn.Exec(ctx, `
		insert into sluice.source_detail as old (uri, columns, upload_datetime) values ($1, $2::text[], $3::timestamptz)
		on conflict (uri) do update set columns = excluded.columns, upload_datetime = greatest(old.upload_datetime, excluded.upload_datetime)`,
		uri, columns, at)
	if err != nil {
		return fmt.Errorf("record the columns of %s: %w", uri, err)
	}
	return nil
}

// DeleteSourceDetail deletes the row of source_detail for a URI that has no source rows left.
func DeleteSourceDetail(ctx context.Context, conn *pgx.Conn, uri string) error {
	_, err := conn.Exec(ctx, `delete from sluice.source_detail where uri = $1`, uri)
	return err
}
