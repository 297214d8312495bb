package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/platform/fault"
)

func (s *source) checkPublishing(ctx context.Context, now slotState, subscription pipeline.Subscription) error {
	if !now.Whole {
		return fault.Invalid.New("%s", leavesOut(s.slot))
	}
	missing, _ := differences(now, subscription)
	foreign, err := queryColumn[string](ctx, s,
		`select oid::regclass::text from pg_class where oid = any ($1::text[]::oid[]) and not pg_has_role(relowner, 'usage')`, missing)
	if err != nil || len(foreign) == 0 && (now.Published || now.Creating) && (now.Owns || missing == nil) {
		return err
	}
	statement, err := s.addStatement(ctx, now, missing)
	if err != nil {
		return err
	}
	return fault.Forbidden.New("its user %s may not publish the tables, which takes owning them and CREATE on the database: grant that, or have "+
		"their owner run %s", now.User, statement)
}

const publishing = `publish = 'insert, update, delete, truncate', publish_via_partition_root = true`

// wholePublication is SQL for whether a publication has those options, or is missing.
const wholePublication = `coalesce(pubinsert and pubupdate and pubdelete and pubtruncate and pubviaroot, true)`

func leavesOut(publication string) string {
	return fmt.Sprintf("the publication leaves changes out: run ALTER PUBLICATION %s SET (%s)", publication, publishing)
}

// differences returns the ids of the tables that the publication lacks, and of those that it has but does not need.
func differences(now slotState, subscription pipeline.Subscription) (missing, spare []string) {
	spare = slices.Clone(now.Tables)
	for _, t := range subscription.Tables {
		if i := slices.Index(spare, t.ID); i >= 0 {
			spare = slices.Delete(spare, i, i+1)
		} else {
			missing = append(missing, t.ID)
		}
	}
	return missing, spare
}

func (s *source) tableList(ctx context.Context, ids []string) (string, error) {
	names, err := queryColumn[string](ctx, s, `select 'ONLY ' || id::oid::regclass from unnest($1::text[]) id`, ids)
	return strings.Join(names, ", "), err
}

func (s *source) addStatement(ctx context.Context, now slotState, ids []string) (string, error) {
	tables, err := s.tableList(ctx, ids)
	switch {
	case now.Published:
		return fmt.Sprintf(`ALTER PUBLICATION %s ADD TABLE %s`, s.slot, tables), err
	case ids != nil:
		tables = "FOR TABLE " + tables
	}
	return fmt.Sprintf(`CREATE PUBLICATION %s %s WITH (%s)`, s.slot, tables, publishing), err
}

func (s *source) publish(ctx context.Context, now slotState, subscription pipeline.Subscription) error {
	missing, spare := differences(now, subscription)
	if len(spare) > 0 && now.Owns {
		tables, err := s.tableList(ctx, spare)
		if err == nil {
			err = s.exec(ctx, `alter publication `+s.slot+` drop table `+tables)
		}
		if err != nil {
			return err
		}
	}
	if now.Published && missing == nil {
		return nil
	}
	statement, err := s.addStatement(ctx, now, missing)
	if err != nil {
		return err
	}
	return s.exec(ctx, statement)
}

// publicationVersion is SQL for a text that differs once the publication p has been altered by anybody but touchPublication.
const publicationVersion = `coalesce(substring(obj_description(p.oid, 'pg_publication') from '^Sluice: version (\d+), kept by transaction ' || p.xmin || '$'), p.xmin::text)`

// touchPublication makes the log's readers forget what they have cached of the publication. The comment that it leaves keeps
// publicationVersion as it was.
func (s *source) touchPublication(ctx context.Context) error {
	return s.exec(ctx, fmt.Sprintf(`
		do $$ declare version text := (select %s from pg_publication p where pubname = '%s' and pubviaroot); begin
			if version is not null then
				alter publication %[2]s set (publish_via_partition_root = true);
				execute format('comment on publication %[2]s is %%L',
					(select format('Sluice: version %%s, kept by transaction %%s', version, xmin) from pg_publication where pubname = '%[2]s'));
			end if;
		end $$`, publicationVersion, s.slot))
}

// Protect takes the tables out of the publication whose updates and deletes PostgreSQL refuses, or will, because they are in it.
func (s *source) Protect(ctx context.Context) error {
	if s.slot == "" {
		return nil
	}
	rows, _ := s.pool.Query(ctx, describeRelations+` where member.oid is not null and pg_has_role(p.pubowner, 'usage')`, s.slot)
	published, err := pgx.CollectRows(rows, pgx.RowToStructByPos[relation])
	for _, r := range published {
		if err == nil && r.writeHazard() != "" {
			err = s.exec(ctx, `alter publication `+s.slot+` drop table only `+r.Name)
		}
	}
	return err
}
