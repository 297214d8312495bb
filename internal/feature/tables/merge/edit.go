package merge

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/fault"
)

// ApplyEdit merges an edit, which is a page of one record with values for some columns. It stores only the values that differ from
// the main row, and reports whether any does. It refuses an edit that another source would outrank.
func ApplyEdit(ctx context.Context, conn *pgx.Conn, page Page, columns []string) (changed bool, err error) {
	t, keys := page.Type, page.Keys()
	if err := Lock(ctx, conn, t); err != nil {
		return false, err
	}
	if err := page.copyTo(ctx, conn, t.SourceTable()); err != nil {
		return false, err
	}
	var ranked []*sourceRow
	if err := eachKey(ctx, conn, t, keys, func(_ string, rows []*sourceRow) { ranked = rows }); err != nil {
		return false, err
	}
	place := slices.IndexFunc(ranked, func(row *sourceRow) bool { return row.URI == page.URI })
	edit, others := ranked[place], slices.Delete(slices.Clone(ranked), place, place+1)
	corrected := correctedHashes(t, keys[0], edit, others, columns)
	if len(corrected) == 0 && len(others) > 0 {
		_, err = deleteSources(ctx, conn, t, page.URI, keys, "")
		return false, err
	}
	if err := storeCorrections(ctx, conn, page, corrected); err != nil {
		return false, fmt.Errorf("store the edit: %w", err)
	}
	if err := eachKey(ctx, conn, t, keys, func(_ string, rows []*sourceRow) { ranked = rows }); err != nil {
		return false, err
	}
	for _, column := range t.Columns {
		if latest, endedBy := latestEdit(t, keys[0], column, ranked); corrected[column.Name] != nil && (endedBy != nil || latest.URI != page.URI) {
			return false, errOutranked(cmp.Or(endedBy, latest).URI)
		}
	}
	_, err = mergeByColumn(ctx, conn, t, keys)
	return true, err
}

// correctedHashes returns, for each column that an edit changes, the hashes of the values that the edit replaces. Those are the
// current value and, if that comes from an edit too, the values that the earlier edit replaced.
func correctedHashes(t *record.Type, key string, edit *sourceRow, others []*sourceRow, columns []string) map[string][]string {
	corrected := map[string][]string{}
	for _, column := range t.Columns {
		if column.Name == t.Key || !slices.Contains(columns, column.Name) {
			continue
		}
		before := choice{value: shownValue(column, &sourceRow{})}
		if len(others) > 0 {
			before = decide(t, key, column, others)
		}
		if bytes.Equal(before.value, shownValue(column, edit)) {
			continue
		}
		hashes := []string{valueHash(key, before.value)}
		if before.row != nil {
			hashes = append(hashes, before.row.Corrected[column.Name]...)
		}
		slices.Sort(hashes)
		corrected[column.Name] = slices.Compact(hashes)
	}
	return corrected
}

// storeCorrections records in source_detail what an edit corrects, and sets the other columns of its source row to NULL.
func storeCorrections(ctx context.Context, conn *pgx.Conn, page Page, corrected map[string][]string) error {
	t := page.Type
	var blanked []string
	for _, name := range t.StoredColumns() {
		if corrected[name] == nil && name != published && name != t.Columns[0].Name {
			blanked = append(blanked, pgx.Identifier{name}.Sanitize()+" = null")
		}
	}
	if len(blanked) > 0 {
		if _, err := conn.Exec(ctx, fmt.Sprintf(`update %s set %s where uri = $1`, t.SourceTable(), strings.Join(blanked, ", ")), page.URI); err != nil {
			return err
		}
	}
	encoded, err := json.Marshal(corrected)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, `insert into sluice.source_detail (uri, columns, corrected) values ($1, coalesce($2::text[], '{}'), $3::text::jsonb)`,
		page.URI, slices.Sorted(maps.Keys(corrected)), string(encoded))
	return err
}

// ReplaceTagList merges an edit of a contributor's own list of tags, which is a page of one record. It refuses an edit that
// another source would outrank.
func ReplaceTagList(ctx context.Context, conn *pgx.Conn, page Page) error {
	if _, err := Add(ctx, conn, page); err != nil {
		return err
	}
	t := page.Type
	var first string
	err := conn.QueryRow(ctx, fmt.Sprintf(`
		select uri from %s left join sluice.source_detail using (uri)
		where %s = $1 and split_part(uri, '@', 1) = split_part($2, '@', 1) order by %s limit 1`,
		t.SourceTable(), t.Key, dateOrder), page.Records[0].Key, page.URI).Scan(&first)
	if err == nil && first != page.URI {
		return errOutranked(first)
	}
	return err
}

func errOutranked(by string) error {
	return fault.Conflict.New("nothing was changed: %s is dated in the future, and would outrank this edit: correct or retract that source", by)
}
