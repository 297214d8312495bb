package merge

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/connect"
)

// maxMainRowsInMemory is the most main rows that compose holds in memory.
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
