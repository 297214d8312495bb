package merge

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/connect"
)

// maxMainRowsInMemory is the most main rows that mergeByColumn holds in memory.
const maxMainRowsInMemory = 500

// mergeByColumn writes the main rows of keys that have an import or an edit among their sources, one column at a time.
func mergeByColumn(ctx context.Context, conn *pgx.Conn, t *record.Type, keys []string) (changes Changes, err error) {
	columns := append([]string{"id", "uri"}, t.StoredColumns()...)
	write := fmt.Sprintf(`
		with written as (%s returning xmax = 0 as inserted)
		select count(*) filter (where inserted), count(*) filter (where not inserted) from written`,
		upsert(t.Name, columns, fmt.Sprintf(`select %s from json_populate_recordset(null::%s, $1::text::json)`, columnList("", columns), t.Name)))
	for some := range slices.Chunk(keys, maxMainRowsInMemory) {
		var rows []values
		err := eachKey(ctx, conn, t, some, func(key string, ranked []*sourceRow) { rows = append(rows, mainRow(t, key, ranked)) })
		if err != nil {
			return changes, err
		}
		encoded, err := json.Marshal(rows)
		if err != nil {
			return changes, err
		}
		var inserted, updated int64
		if err := conn.QueryRow(ctx, write, connect.Prepared, string(encoded)).Scan(&inserted, &updated); err != nil {
			return changes, err
		}
		changes.Inserted, changes.Updated = changes.Inserted+inserted, changes.Updated+updated
	}
	return changes, nil
}

func mainRow(t *record.Type, key string, ranked []*sourceRow) values {
	row := values{"id": ranked[0].Values[t.Key], "uri": ranked[0].Values["uri"]}
	for _, column := range t.Columns {
		if column.Name == t.Key {
			continue
		}
		if value := decide(t, key, column, ranked).value; !isNull(value) {
			row[column.Name] = value
		}
	}
	return row
}

// eachKey calls fn with the ranked source rows of each key, which must have some. The caller holds the type's Lock.
func eachKey(ctx context.Context, conn *pgx.Conn, t *record.Type, keys []string, fn func(key string, ranked []*sourceRow)) error {
	var (
		key     string
		encoded []byte
	)
	rows, _ := conn.Query(ctx, `select key, (`+rankedRowsSQL(t, "key")+`) from unnest($1::text[]) key`, connect.Prepared, keys) // reading them reports the error
	_, err := pgx.ForEachRow(rows, []any{&key, &encoded}, func() error {
		var ranked []*sourceRow
		if err := json.Unmarshal(encoded, &ranked); err != nil {
			return err
		}
		fn(key, ranked)
		return nil
	})
	return err
}

const published = "publish_datetime"

// values maps the columns of a row to their values in JSON, with times in UTC.
type values map[string]json.RawMessage

var null = json.RawMessage("null")

func isNull(value json.RawMessage) bool { return len(value) == 0 || bytes.Equal(value, null) }

// get returns JSON's null for a column that is absent.
func (v values) get(column string) json.RawMessage {
	if isNull(v[column]) {
		return null
	}
	return v[column]
}

// sourceRow is a source row, joined with source_detail.
type sourceRow struct {
	Values    values    `json:"values"`
	URI       string    `json:"uri"`
	Published time.Time `json:"published"`
	// Freshness ranks it before Published does. It is null where there is none.
	Freshness json.RawMessage `json:"freshness"`
	// Columns are those that the source has. It is nil for a dated archive, which has all.
	Columns  []string  `json:"columns"`
	Uploaded time.Time `json:"uploaded"`
	// Corrected is set for an edit. It has, for each of its columns, the hashes of the values that it corrects.
	Corrected map[string][]string `json:"corrected"`
}

func (r *sourceRow) isEdit() bool { return r.Corrected != nil }

func (r *sourceRow) has(column string) bool {
	return r.Columns == nil || column == published || slices.Contains(r.Columns, column)
}

// rankedRowsSQL returns a query for the JSON of a key's sourceRows, the highest-ranked first. key is an SQL expression.
func rankedRowsSQL(t *record.Type, key string) string {
	return fmt.Sprintf(`
		select json_agg(json_build_object(
			'values', json_strip_nulls(to_json(source)), 'uri', uri, 'published', publish_datetime, 'freshness', freshness,
			'columns', columns, 'uploaded', upload_datetime, 'corrected', corrected) order by freshness desc nulls last, %s)
		from %s source left join sluice.source_detail using (uri), lateral (select %s as freshness) ranking where %s = %s`,
		dateOrder, t.SourceTable(), freshness(t), t.Key, key)
}

// choice is the value of a column, with the row and the rule that gave it. The row is nil if no source has a usable value.
type choice struct {
	row   *sourceRow
	value json.RawMessage
	// rule is empty if the value is simply that of the highest-ranked row.
	rule string
}

// decide picks a column's value from a key's ranked rows. It extends writeWinnersSQL to sources that have only some columns.
func decide(t *record.Type, key string, column record.Column, ranked []*sourceRow) choice {
	if column.Name == published {
		return choice{row: ranked[0], value: ranked[0].Values.get(published)}
	}
	if edit, endedBy := latestEdit(t, key, column, ranked); edit != nil && endedBy == nil {
		return choice{edit, shownValue(column, edit), RuleCorrection}
	}
	chosen := decideFromFiles(t, column, ranked)
	if chosen.row == nil && column.Name == t.Columns[0].Name { // what the key is made from is in every row
		return choice{ranked[0], ranked[0].Values.get(column.Name), RuleKey}
	}
	return chosen
}

// shownValue is a row's value as a main row has it, where a blank flag is false.
func shownValue(column record.Column, row *sourceRow) json.RawMessage {
	if value := row.Values.get(column.Name); !column.IsFlag() || !isNull(value) {
		return value
	}
	return json.RawMessage("false")
}

// decideFromFiles is like decide, but ignores edits.
func decideFromFiles(t *record.Type, column record.Column, ranked []*sourceRow) choice {
	if own := rulesByType[t].decide[column.Name]; own != nil {
		return own(column.Name, ranked)
	}
	row := firstFile(ranked, func(row *sourceRow) bool { return row.has(column.Name) })
	switch {
	case row == nil:
		return choice{value: null, rule: RuleNoColumn}
	case slices.ContainsFunc(ranked, func(other *sourceRow) bool { return other.isEdit() || !other.has(column.Name) }):
		return choice{row, row.Values.get(column.Name), RuleHasColumn}
	}
	return choice{row: row, value: row.Values.get(column.Name)}
}

func firstFile(ranked []*sourceRow, fits func(*sourceRow) bool) *sourceRow {
	for _, row := range ranked {
		if !row.isEdit() && fits(row) {
			return row
		}
	}
	return nil
}

// latestEdit returns the latest edit of a column, if there is one, and the row of a file that has ended it, if any has.
//
// A later file ends it by giving the column a value other than those that the edit corrects. A file gives a value if,
// of the files published by then, it is the one that the column is taken from.
func latestEdit(t *record.Type, key string, column record.Column, ranked []*sourceRow) (edit, endedBy *sourceRow) {
	place := slices.IndexFunc(ranked, func(row *sourceRow) bool { return row.isEdit() && row.has(column.Name) })
	if place < 0 {
		return nil, nil
	}
	edit = ranked[place]
	for i, row := range ranked {
		later := i < place || !row.Published.Before(edit.Published)
		if row.isEdit() || !later || !row.has(column.Name) ||
			slices.Contains(edit.Corrected[column.Name], valueHash(key, shownValue(column, row))) {
			continue
		}
		byThen := slices.DeleteFunc(slices.Clone(ranked), func(other *sourceRow) bool { return other.Published.After(row.Published) })
		if given := decideFromFiles(t, column, byThen); given.row == row && !slices.Contains(edit.Corrected[column.Name], valueHash(key, given.value)) {
			return edit, row
		}
	}
	return edit, nil
}

// valueHash is stored in place of a value that an edit replaced, so that the edit keeps nothing readable of a source that is
// retracted later. The migration of old edits computes the same hash.
func valueHash(key string, value json.RawMessage) string {
	return record.Hash(key + "_" + Claim{Value: value}.Text())
}

func decideFullName(column string, ranked []*sourceRow) choice {
	full := firstFile(ranked, func(row *sourceRow) bool {
		return string(row.Values["is_full_company_name"]) == "true" && !isNull(row.Values["company_name"])
	})
	if full != nil {
		return choice{full, full.Values[column], RuleFullName}
	}
	named := firstFile(ranked, func(row *sourceRow) bool { return row.has("company_name") })
	chosen := choice{named, null, RuleNoFullName}
	switch {
	case column != "company_name":
		chosen.value = json.RawMessage("false")
	case named != nil:
		chosen.value = named.Values.get(column)
	}
	if named == nil {
		chosen.rule = RuleNoColumn
	}
	return chosen
}

func decideFirstScan(column string, ranked []*sourceRow) choice {
	chosen, earliest := choice{value: null, rule: RuleFirstScan}, time.Time{}
	for _, row := range ranked {
		var scan time.Time
		if row.isEdit() || json.Unmarshal(row.Values.get(column), &scan) != nil || scan.Year() < 2000 {
			continue
		}
		if chosen.row == nil || scan.Before(earliest) {
			chosen.row, chosen.value, earliest = row, row.Values[column], scan
		}
	}
	return chosen
}

// decidingRule names the first part of the ranking in which two rows differ.
func decidingRule(winner, loser *sourceRow) string {
	switch {
	case !bytes.Equal(winner.Freshness, loser.Freshness):
		return RuleRefreshed
	case !winner.Published.Equal(loser.Published):
		return RulePublished
	case !winner.Uploaded.Equal(loser.Uploaded):
		return RuleUploaded
	}
	return RuleURI
}
