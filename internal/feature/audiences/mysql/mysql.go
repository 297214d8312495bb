// Package mysql reads datasets on MySQL and MariaDB.
//
// A reader is one connection in one read-only snapshot. Nothing that it selects depends on a collation or on the server's
// sql_mode: text is compared as UTF-8 bytes. Zones are worked out here, so only a view that converts times needs zone tables.
package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/rule"
)

// One query asks for at most this many keys, of about this many bytes, to stay within the server's packet.
const (
	keysPerQuery     = 10_000
	keyBytesPerQuery = 1 << 20
)

type reader struct {
	*session
	table   string // quoted
	key     key
	fields  []rule.Field
	columns map[string]column // by field
}

// Open is a dataset.Opener.
func Open(ctx context.Context, url string, d dataset.Dataset, zone *time.Location) (dataset.Reader, error) {
	s, err := login(ctx, url)
	if err != nil {
		return nil, err
	}
	r := &reader{session: s, columns: map[string]column{}}
	if err = s.begin(ctx, zone); err == nil {
		err = r.describe(ctx, d)
	}
	if err != nil {
		s.Close(ctx)
		return nil, err
	}
	return r, nil
}

func (r *reader) Fields() []rule.Field { return r.fields }

func (r *reader) Compile(query dataset.Query) dataset.Compiled {
	d := &dialect{columns: r.columns, args: []string{}}
	selected := []string{r.key.selected}
	for _, probe := range query.Probes {
		selected = append(selected, "("+rule.Compile(probe, d)+") is true")
	}
	if query.Records {
		for _, field := range r.fields {
			selected = append(selected, r.columns[field.Name].selected())
		}
	}
	text := fmt.Sprintf("select %s from %s t where %s", strings.Join(selected, ", "), r.table, rule.Compile(query.Where, d))
	if query.Keys != nil {
		text += " and " + r.key.among(d, query.Keys)
	}
	if query.Limit > 0 {
		text += fmt.Sprint(" limit ", query.Limit)
	}
	return dataset.Compiled{Text: text, Args: d.args}
}

func (r *reader) Scan(ctx context.Context, query dataset.Query, each func(dataset.Row) error) error {
	rows := r.newDecoder(query, each)
	if query.Keys == nil {
		return r.stream(ctx, r.table, r.Compile(query), rows.decode)
	}
	keys, limit := slices.Compact(slices.Sorted(slices.Values(query.Keys))), query.Limit
	for len(keys) > 0 && (limit == 0 || rows.given < limit) {
		query.Keys, keys = cutKeys(keys)
		query.Limit = max(0, limit-rows.given)
		if err := r.stream(ctx, r.table, r.Compile(query), rows.decode); err != nil {
			return err
		}
	}
	return nil
}

func cutKeys(keys []string) (first, rest []string) {
	n := 0
	for size := 0; n < min(len(keys), keysPerQuery) && size < keyBytesPerQuery; n++ {
		size += len(keys[n])
	}
	return keys[:n], keys[n:]
}
