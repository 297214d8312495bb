// Package paging does keyset pagination: a page continues from the key at which the last page ended. So a page costs the same
// however deep it is, and rows that are added meanwhile make no row repeat or go missing.
package paging

import (
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
)

// Request asks for a page.
type Request struct {
	// After is the cursor of the last row of the page before, or "" for the first page.
	After string
	// Limit is 0 for all rows.
	Limit int
}

// ErrCursor is the error of an After that no list gave.
var ErrCursor = fault.Usage.New("after is not a cursor that this list gave")

// Newest orders a query by a column of times and then by id, the newest first, and narrows it to the page.
func (r Request) Newest(query *bun.SelectQuery, column string) *bun.SelectQuery {
	return r.NewestBy(query, column, "id")
}

// NewestBy is like Newest, but breaks ties by the column key instead of id.
func (r Request) NewestBy(query *bun.SelectQuery, column, key string) *bun.SelectQuery {
	return r.byTime(query, column, key, "desc", "<")
}

// Oldest is like NewestBy, with the oldest first.
func (r Request) Oldest(query *bun.SelectQuery, column, key string) *bun.SelectQuery {
	return r.byTime(query, column, key, "asc", ">")
}

func (r Request) byTime(query *bun.SelectQuery, column, key string, direction, beyond bun.Safe) *bun.SelectQuery {
	query.OrderExpr("?0 ?2, ?1 ?2", bun.Ident(column), bun.Ident(key), direction).Limit(int64(r.Limit))
	if r.After == "" {
		return query
	}
	digits, id, whole := strings.Cut(r.After, "_")
	micros, err := strconv.ParseInt(digits, 10, 64)
	if t := time.UnixMicro(micros); err == nil && whole && storable(t) {
		// The next condition implies this one. But an index can serve this one even where the key is from another table.
		query.Where("? ? ?", bun.Ident(column), beyond+"=", t)
		return query.Where("(?, ?) ? (?, ?)", bun.Ident(column), bun.Ident(key), beyond, t, connect.Text(id))
	}
	return query.Err(ErrCursor)
}

// storable reports whether t's year is one that PostgreSQL accepts as bun writes it. PostgreSQL has no year 0.
func storable(t time.Time) bool { return t.UTC().Year() >= 1 && t.UTC().Year() <= 10_000 }

// Between narrows a query to the rows created from since, and before until. A zero time is no bound.
func Between(query *bun.SelectQuery, since, until time.Time) *bun.SelectQuery {
	if !storable(since) || !storable(until) {
		return query.Err(fault.Usage.New("since and until must be in the years 1 to 9999"))
	}
	if !since.IsZero() {
		query.Where("create_datetime >= ?", since)
	}
	if !until.IsZero() {
		query.Where("create_datetime < ?", until)
	}
	return query
}

// Serial returns the cursor of a list that is ordered by a serial number, or 0 for the first page.
func (r Request) Serial() (int64, error) {
	after, err := strconv.ParseInt(r.After, 10, 64)
	if r.After != "" && (err != nil || after < 1) {
		return 0, ErrCursor
	}
	return after, nil
}

// NewestSerial orders a query by its serial id, the newest first, and narrows it to the page.
func (r Request) NewestSerial(query *bun.SelectQuery) *bun.SelectQuery {
	after, err := r.Serial()
	if err != nil {
		return query.Err(err)
	}
	if after != 0 {
		query.Where("id < ?", after)
	}
	return query.OrderExpr("id desc").Limit(int64(r.Limit))
}

// Cursored is a row that knows its cursor.
type Cursored interface{ Cursor() string }

// Next returns the cursor of the page after rows, or "" at the end of the list.
func Next[T Cursored](r Request, rows []T) string {
	if len(rows) == 0 || len(rows) != r.Limit {
		return ""
	}
	return rows[len(rows)-1].Cursor()
}

// pageRows is how many rows Rows reads at a time.
const pageRows = 1000

// Rows yields all the rows that a request asks for, and holds only one page in memory. It sets the request to each page in turn and
// calls read, which must return that page. It stops after yielding an error.
func Rows[T Cursored](request *Request, read func() ([]T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		whole := *request
		defer func() { *request = whole }()
		for count := 0; whole.Limit == 0 || count < whole.Limit; {
			if request.Limit = pageRows; whole.Limit > 0 {
				request.Limit = min(pageRows, whole.Limit-count)
			}
			rows, err := read()
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, row := range rows {
				if !yield(row, nil) {
					return
				}
			}
			count += len(rows)
			if request.After = Next(*request, rows); request.After == "" {
				return
			}
		}
	}
}
