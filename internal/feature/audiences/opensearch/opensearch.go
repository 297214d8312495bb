// Package opensearch reads datasets on OpenSearch and Elasticsearch.
//
// A rule may test a field only if its mapping allows an exact match. A scan that returns no error has had an answer from every
// shard, and as many rows as the server counted. A reader's scans share one point in time (PIT) if the server gives the user one.
// Otherwise each scan is a scroll, with a snapshot of its own.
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

// Open is a dataset.Opener. It ignores the time zone, because the server fixed the zone of every date when it indexed the date.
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
		return dataset.Mismatch("table", "%q is not the name of an index, an alias or a pattern", d.Table)
	}
	var indices map[string]index
	err := r.request(ctx, http.MethodGet, r.path("?flat_settings=true"), nil, &indices)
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

// requireSameIndices fails if the table's indices have changed since their mappings were read, as after a rollover or the move of
// an alias. The queries could miss the documents of a new index. It is called once a snapshot has been taken.
func (r *reader) requireSameIndices(ctx context.Context) error {
	if slices.Equal(r.indices, []string{r.table}) {
		return nil
	}
	var indices map[string]struct{}
	if err := r.request(ctx, http.MethodGet, r.path(""), nil, &indices); err != nil {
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

// version is what a server says of itself at its root. Reading it takes the cluster privilege monitor.
type version struct {
	Distribution, Number string
	Flavor               string `json:"build_flavor"`
}

func (v version) isElasticsearch() bool { return v.Number != "" && v.Distribution != "opensearch" }

func (c *client) version(ctx context.Context) (version, error) {
	var root struct{ Version version }
	err := c.request(ctx, http.MethodGet, "/", nil, &root)
	return root.Version, err
}

// isElasticsearch tells the two servers apart, once one has answered a request. A server that neither names itself in
// a header nor shows its version counts as OpenSearch.
func (c *client) isElasticsearch(ctx context.Context) (bool, error) {
	if c.sawElasticHeader.Load() {
		return true, nil
	}
	server, err := c.version(ctx)
	if err != nil && fault.Transient(err) {
		return false, err
	}
	return server.isElasticsearch(), nil
}

// Greet is a doctor.Greeter.
func Greet(ctx context.Context, address string) (string, error) {
	c, err := dial(address)
	if err != nil {
		return "", err
	}
	defer c.close()
	switch server, err := c.version(ctx); {
	case err != nil && fault.KindOf(err) == fault.Forbidden && c.sawElasticHeader.Load():
		return "Elasticsearch", nil // it accepted the user, who needs no cluster privilege to read a dataset
	case err != nil:
		return "", err
	case server.Number == "":
		return "", fault.Invalid.New("the answer is not that of OpenSearch or Elasticsearch: the URL names the server, and no index")
	case !server.isElasticsearch():
		return "OpenSearch " + server.Number, nil
	case server.Flavor == "serverless": // its number means nothing
		return "Elasticsearch Serverless", nil
	default:
		return "Elasticsearch " + server.Number, nil
	}
}
