package archive

import (
	"context"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/paging"
)

// Filter selects files. An empty field matches all.
type Filter struct {
	Prefix string // of the URI
	Type   *record.Type
	State  State
	paging.Request
}

// List returns the files that have been read, by URI.
func (s *Service) List(ctx context.Context, actor access.Actor, filter Filter) ([]Archive, error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	archives := []Archive{}
	query := s.DB.NewSelect().Model(&archives).ColumnExpr("archive.*, file.size, file.is_delete").
		Join("join sluice.file on file.id = file_id").Where("?", startsWith("uri", escapeURI(filter.Prefix))).
		Where("uri > ?", connect.Text(filter.After)).Order("uri").Limit(int64(filter.Limit))
	if filter.Type != nil {
		query.Where("type = ?", filter.Type.Name)
	}
	if filter.State != "" {
		query.Where("state = ?", filter.State)
	}
	err := query.Scan(ctx)
	return archives, err
}

// SyncedMoves lists, for lineage, the repositories whose files have merged and the tables that they went to.
func SyncedMoves(ctx context.Context, db bun.IDB) (moves []resource.Move, err error) {
	var synced []struct{ Origin, Type string }
	err = db.NewRaw(`select distinct origin, type from sluice.archive where state = 'merged' and origin like '%/%/%' order by 1, 2`).Scan(ctx, &synced)
	for _, each := range synced {
		if t, unknown := record.Named(each.Type); unknown == nil {
			moves = append(moves, resource.Move{
				From: []resource.Place{resource.Named(resource.RepositoryPlace, each.Origin)},
				To:   []resource.Place{resource.Table("", t.SourceTable()), resource.Table("", t.Name)},
			})
		}
	}
	return moves, err
}
