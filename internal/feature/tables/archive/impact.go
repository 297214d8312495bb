package archive

import (
	"context"
	"slices"
	"strings"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/source"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/migrations"
)

// Impact is what a retraction would take out.
type Impact struct {
	Prefix       string   `json:"prefix"`
	Contributors []string `json:"contributors"`
	Files        int64    `json:"files"`
	// Pending counts the syncs and downloads that have not ended, and would read nothing under the prefix.
	Pending int64        `json:"pending"`
	Tables  []TableShare `json:"tables"`
}

// TableShare is the part of one table that comes from the sources to retract.
type TableShare struct {
	Table      string `json:"table"`
	SourceRows int64  `json:"source_rows"`
	// Recomputed and Removed count keys: those that other sources have too, and those that none has.
	Recomputed int64 `json:"recomputed"`
	Removed    int64 `json:"removed"`
}

// Impact finds what retracting a prefix would do.
func (s *Service) Impact(ctx context.Context, actor access.Actor, prefix string) (*Impact, error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	db := s.DB
	prefix, pending, err := findSources(ctx, db, prefix)
	if err != nil {
		return nil, err
	}
	impact, users := &Impact{Prefix: prefix, Pending: int64(len(pending))}, pending
	if err := db.NewRaw(`select count(*) from sluice.archive where starts_with(uri, ?) and state <> 'retracted'`, prefix).Scan(ctx, &impact.Files); err != nil {
		return nil, err
	}
	for _, t := range record.Types() {
		share, more, err := tableShare(ctx, db, t, prefix)
		if err != nil {
			return nil, err
		}
		impact.Tables, users = append(impact.Tables, share), append(users, more...)
	}
	impact.Contributors = []string{}
	for _, user := range users {
		impact.Contributors = append(impact.Contributors, record.Contributor(user))
	}
	slices.Sort(impact.Contributors)
	impact.Contributors = slices.Compact(impact.Contributors)
	return impact, nil
}

// findSources returns a prefix as it is stored, and the URIs under it that tasks have yet to read. It refuses one that matches
// nothing.
func findSources(ctx context.Context, db bun.IDB, typed string) (prefix string, pending []string, err error) {
	if err := migrations.JobTables.Require(ctx, db); err != nil {
		return "", nil, err
	}
	if !strings.HasPrefix(typed, scheme) || typed == scheme || typed != connect.Text(typed) {
		return "", nil, fault.Usage.New("give a URI or its start, such as data://alpha@ for all of one contributor: `sluice file list` shows them")
	}
	prefix = escapeURI(typed)
	if pending, err = findPending(ctx, db, prefix); err != nil || len(pending) > 0 {
		return prefix, pending, err
	}
	tables := []string{"sluice.archive"}
	for _, t := range record.Types() {
		tables = append(tables, t.SourceTable()) // an edit has no file
	}
	for _, table := range tables {
		if found, err := db.NewSelect().Table(table).Where("starts_with(uri, ?)", prefix).Exists(ctx); err != nil || found {
			return prefix, nil, err
		}
	}
	return "", nil, fault.NotFound.New("no source's URI begins with %s: `sluice file list` shows them", prefix)
}

// findPending returns the URIs of the unfinished downloads and syncs that may read something under a prefix.
func findPending(ctx context.Context, db bun.IDB, prefix string) (uris []string, err error) {
	types := append(downloadTasks(), handlers.DataDownloadPlan)
	var open []struct{ URI, Origin string }
	err = db.NewRaw(`
		select coalesce(args ->> 'uri', '') as uri, coalesce(args ->> 'origin', '') as origin from sluice.task
		where status in ('READY', 'RUNNING', 'ERROR') and type in (?)`, bun.List(types)).Scan(ctx, &open)
	for _, task := range open {
		uri, isSync := task.URI, task.URI == ""
		if isSync {
			uri = source.Origin(task.Origin).URI("")
		}
		if strings.HasPrefix(uri, prefix) || isSync && strings.HasPrefix(prefix, uri) {
			uris = append(uris, uri)
		}
	}
	return uris, err
}

func tableShare(ctx context.Context, db bun.IDB, t *record.Type, prefix string) (share TableShare, users []string, err error) {
	share.Table = t.Name
	table, key := bun.Ident(t.SourceTable()), bun.Ident(t.Key)
	err = db.NewRaw(`
		select coalesce(sum(rows), 0), count(*) filter (where shared), count(*) filter (where not shared)
		from (select ?1 as key, count(*) as rows from ?0 where starts_with(uri, ?2) group by ?1) touched,
			lateral (select exists (select from ?0 where ?1 = key and not starts_with(uri, ?2)) as shared offset 0) others`,
		table, key, prefix).Scan(ctx, &share.SourceRows, &share.Recomputed, &share.Removed)
	if err == nil && share.SourceRows > 0 {
		err = db.NewRaw(`select distinct split_part(uri, '@', 1) from ? where starts_with(uri, ?)`, table, prefix).Scan(ctx, &users)
	}
	return share, users, err
}
