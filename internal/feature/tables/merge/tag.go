package merge

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/feature/tables/record"
)

// Tag adds a tag to the end of the lists that a URI has for some keys. The URI must be its contributor's only one.
func Tag(ctx context.Context, conn *pgx.Conn, t *record.Type, uri, name string, keys []string) error {
	if err := Lock(ctx, conn, t); err != nil {
		return err
	}
	column, value := "", ""
	if t == record.CompanyTag { // it may have been retracted since it was selected
		column, value = ", company_name", `, coalesce((select name from company where id = key),
			(select company_name from company_tag where company_id = key limit 1), '')`
	}
	_, err := conn.Exec(ctx, fmt.Sprintf(`
		insert into %s (id, %s, uri, tag_id, tag_name, seq, publish_datetime %s)
		select encode(sha256(convert_to(key || '_' || $2 || '_' || $1, 'UTF8')), 'hex'), key, $1::text, $2::text, $3::text,
			(select count(*) from (select uri from %[1]s where %[2]s = key offset 0) item where uri = $1), now() %[4]s
		from unnest($4::text[]) key on conflict (id) do nothing`, t.SourceTable(), t.Key, column, value),
		uri, record.Hash(name), name, keys)
	if err != nil {
		return fmt.Errorf("add a tag to %s: %w", t.SourceTable(), err)
	}
	return renumberLists(ctx, conn, t, uri, keys)
}

// Untag is the reverse of Tag.
func Untag(ctx context.Context, conn *pgx.Conn, t *record.Type, uri, name string, keys []string) error {
	if err := Lock(ctx, conn, t); err != nil {
		return err
	}
	tag, ids := record.Hash(name), make([]string, len(keys))
	for i, key := range keys {
		ids[i] = record.Hash(key + "_" + tag + "_" + uri)
	}
	if _, err := conn.Exec(ctx, `delete from `+t.SourceTable()+` where id = any ($1::text[])`, ids); err != nil {
		return fmt.Errorf("remove a tag from %s: %w", t.SourceTable(), err)
	}
	if err := renumberLists(ctx, conn, t, uri, keys); err != nil {
		return err
	}
	return deleteUnusedTags(ctx, conn, []string{tag})
}

// renumberLists makes each key's rows one list again. It numbers them from 0, and gives all the newest date, since only a
// contributor's newest rows count.
func renumberLists(ctx context.Context, conn *pgx.Conn, t *record.Type, uri string, keys []string) error {
	_, err := conn.Exec(ctx, fmt.Sprintf(`
		with listed as materialized (
			select id, seq, publish_datetime,
				row_number() over (list order by seq) - 1 as place, max(publish_datetime) over list as published
			from unnest($2::text[]) key, lateral (select * from %[1]s where %[2]s = key offset 0) item
			where uri = $1 window list as (partition by key))
		update %[1]s old set seq = place, publish_datetime = published, update_datetime = now()
		from listed where old.id = listed.id and (listed.seq, listed.publish_datetime) <> (place, published)`,
		t.SourceTable(), t.Key), uri, keys)
	if err == nil {
		_, err = recompute(ctx, conn, t, keys)
	}
	return err
}
