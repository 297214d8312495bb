package archive

import (
	"context"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/schema"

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

const scheme = "data://"

// minIDPrefixLength is the fewest characters of a file's id that a user may give.
const minIDPrefixLength = 8

var escapedInURI = regexp.MustCompile(`[^\w.~$&+,/:;=@%\[\]-]+`)

// escapeURI escapes a URI or a prefix as people type it, such as data://张三@. The URI of an audience is stored unescaped.
func escapeURI(typed string) string {
	if typed = connect.Text(typed); strings.HasPrefix(typed, scheme+"audience:") {
		return typed
	}
	return escapedInURI.ReplaceAllStringFunc(typed, url.PathEscape)
}

// startsWith is the condition that a column of the collation "C" starts with a prefix. It names the range of such values
// too, since PostgreSQL 14 uses no B-tree for starts_with.
func startsWith(column bun.Ident, prefix string) schema.QueryAppender {
	if prefix == "" {
		return bun.Safe("true")
	}
	return bun.SafeQuery("?0 >= ?1 and ?0 < ?2 and starts_with(?0, ?1)", column, prefix, prefix+string(unicode.MaxRune))
}

// RejectedFilter selects rejected rows. An empty field matches all.
type RejectedFilter struct {
	// File is the start of a URI, or of a file's id.
	File  string
	Type  *record.Type
	RunID string
	paging.Request
}

// Apply joins a query of rejected_row to archive, and adds the filter's conditions.
func (f RejectedFilter) Apply(query *bun.SelectQuery) *bun.SelectQuery {
	query.Join("join sluice.archive using (uri)")
	if start := escapeURI(f.File); len(start) >= minIDPrefixLength && !strings.HasPrefix(start, scheme) {
		query.Where("?", startsWith("file_id", start))
	} else { // the planner carries no range from one side of a join to the other
		query.Where("? and ?", startsWith("rejected_row.uri", start), startsWith("archive.uri", start))
	}
	if f.Type != nil {
		query.Where("type = ?", f.Type.Name)
	}
	if f.RunID != "" {
		query.Where("uri in (select config ->> 'uri' from sluice.task join sluice.task_data_download download on download.id = task.data_id where run_id = ?)",
			connect.Text(f.RunID))
	}
	return query
}

// Types lists the record types of the rows that match.
func (f RejectedFilter) Types(ctx context.Context, db bun.IDB) (types []string, err error) {
	err = f.Apply(db.NewSelect().Table("sluice.rejected_row")).Distinct().Column("type").Order("type").Scan(ctx, &types)
	return types, err
}

// Rejected returns the rows that could not be stored, by file and row.
func (s *Service) Rejected(ctx context.Context, actor access.Actor, filter RejectedFilter) ([]record.RejectedRow, error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	if filter.After == "" {
		return s.rejectedWhere(ctx, filter, "true")
	}
	digits, uri, _ := strings.Cut(connect.Text(filter.After), "_")
	row, err := strconv.ParseInt(digits, 10, 32)
	if err != nil {
		return nil, paging.ErrCursor
	}
	// The cursor's file is read apart from the later ones. In one query, each page would sort all the rest of that file.
	rows, err := s.rejectedWhere(ctx, filter, "rejected_row.uri = ? and row_number > ?", uri, row)
	if err != nil || filter.Limit > 0 && len(rows) == filter.Limit {
		return rows, err
	}
	filter.Limit = max(0, filter.Limit-len(rows))
	later, err := s.rejectedWhere(ctx, filter, "rejected_row.uri > ?0 and archive.uri > ?0", uri)
	return append(rows, later...), err
}

// rejectedWhere returns the first rows that match the filter and a further condition.
func (s *Service) rejectedWhere(ctx context.Context, filter RejectedFilter, condition string, args ...any) ([]record.RejectedRow, error) {
	rows := []record.RejectedRow{}
	err := filter.Apply(s.DB.NewSelect().Model(&rows).ColumnExpr("?TableColumns, type")).
		Where(condition, args...).Order("uri", "row_number").Limit(int64(filter.Limit)).Scan(ctx)
	return rows, err
}
