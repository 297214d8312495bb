// Package opensearch reads datasets on OpenSearch and Elasticsearch.
//
// A field is matched exactly or not at all: its mapping decides. A scan that returns no error has had every shard's
// answer, and as many rows as the server counted. Scans share one point in time where the server gives the user one;
// elsewhere each is a scroll, with a snapshot of its own.
package opensearch

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/platform/fault"
)

// reader reads an index, an alias or a pattern.
type reader struct {
	*client
	*schema
	table         string
	indices       []string // that the table stood for when its mappings were read, in order
	elasticsearch bool
	pointInTime   pointInTime
}

// Open is a dataset.Opener. It needs no zone: the server gave every date one when it indexed it.
func Open(ctx context.Context, address string, d dataset.Dataset, _ *time.Location) (dataset.Reader, error) {
	c, err := dial(address)
	if err != nil {
		return nil, err
	}
	r := &reader{client: c, table: d.Table}
	if err := r.open(ctx, d); err != nil {
		r.Close(ctx)
		return nil, err
	}
	return r, nil
}

func (r *reader) open(ctx context.Context, d dataset.Dataset) error {
	if d.Table == "" || d.Table[0] == '_' || d.Table == "." || d.Table == ".." { // which would name another endpoint
		return dataset.Misfit("table", "%q is not the name of an index, an alias or a pattern", d.Table)
	}
	var indices map[string]index
	err := r.ask(ctx, http.MethodGet, r.path("?flat_settings=true"), nil, &indices)
	if err != nil {
		return err
	}
	if len(indices) == 0 {
		return noIndex(d.Table)
	}
	if r.elasticsearch, err = r.isElasticsearch(ctx); err != nil {
		return fmt.Errorf("read %s: %w", r.table, err)
	}
	r.indices = slices.Sorted(maps.Keys(indices))
	mappings := make([]*mapping, len(indices))
	for i, name := range r.indices {
		mappings[i] = newMapping(name, indices[name], r.elasticsearch)
	}
	if r.schema, err = describe(d, mappings); err != nil {
		return err
	}
	if err := r.openPointInTime(ctx); err != nil {
		return fmt.Errorf("read %s: %w", r.table, err)
	}
	return nil
}

func (r *reader) path(rest string) string { return "/" + url.PathEscape(r.table) + rest }

// requireSameIndices is called once a snapshot is taken. After a rollover or a move of an alias, the snapshot would have an
// index whose mapping was not read, and the queries could miss its documents.
func (r *reader) requireSameIndices(ctx context.Context) error {
	if slices.Equal(r.indices, []string{r.table}) {
		return nil
	}
	var indices map[string]struct{}
	if err := r.ask(ctx, http.MethodGet, r.path(""), nil, &indices); err != nil {
		return err
	}
	if !slices.Equal(r.indices, slices.Sorted(maps.Keys(indices))) {
		return fault.Unavailable.New("its indices changed as the read began")
	}
	return nil
}

func (r *reader) Fields() []rule.Field { return r.fields }

func (r *reader) Close(ctx context.Context) {
	r.closePointInTime(ctx)
	r.close()
}
