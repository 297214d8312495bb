// Package opensearch reads datasets on OpenSearch and Elasticsearch.
//
// A field is matched exactly or not at all: its mapping decides. A scan that returns no error has had every shard's
// answer, and as many rows as the server counted. Scans share one point in time where the server can page through one;
// elsewhere each is a scroll, with a snapshot of its own.
package opensearch

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/sluice/sluice/internal/dataset"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/rule"
)

// reader reads an index, an alias or a pattern.
type reader struct {
	*client
	*schema
	table       string
	pointInTime string // "" where scans scroll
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
	if r.schema, err = describe(d, indices); err != nil {
		return err
	}
	return r.freeze(ctx)
}

func (r *reader) path(rest string) string { return "/" + url.PathEscape(r.table) + rest }

// freeze takes a point in time, if the server and the user can have one.
func (r *reader) freeze(ctx context.Context) error {
	if r.narrowed { // a point in time forgets the alias that it was taken through
		return nil
	}
	server, err := r.version(ctx)
	if err == nil && server.pagesPointsInTime() {
		var taken struct {
			ID     string `json:"pit_id"`
			Shards shards `json:"_shards"`
		}
		err = r.ask(ctx, http.MethodPost, r.path("/_search/point_in_time?allow_partial_pit_creation=false&keep_alive="+keepAlive), nil, &taken)
		if r.pointInTime = taken.ID; err == nil {
			err = taken.Shards.whole()
		}
	}
	if err != nil && fault.Passing(err) {
		return fmt.Errorf("read %s: %w", r.table, err)
	}
	return nil
}

func (r *reader) Fields() []rule.Field { return r.fields }

func (r *reader) Close(ctx context.Context) {
	if r.pointInTime != "" {
		r.release(ctx, "/_search/point_in_time", object{"pit_id": []string{r.pointInTime}})
	}
	r.close()
}

type version struct{ Distribution, Number string }

func (c *client) version(ctx context.Context) (version, error) {
	var root struct{ Version version }
	err := c.ask(ctx, http.MethodGet, "/", nil, &root)
	return root.Version, err
}

// pagesPointsInTime is true from OpenSearch 3.3, which has the order _shard_doc.
func (v version) pagesPointsInTime() bool {
	var major, minor int
	_, _ = fmt.Sscanf(v.Number, "%d.%d", &major, &minor) // what is no version counts as an old one
	return v.Distribution == "opensearch" && (major > 3 || major == 3 && minor >= 3)
}

// Greet is a doctor.Greeter.
func Greet(ctx context.Context, address string) (string, error) {
	c, err := dial(address)
	if err != nil {
		return "", err
	}
	defer c.close()
	switch server, err := c.version(ctx); {
	case err != nil:
		return "", err
	case server.Number == "":
		return "", fault.Invalid.New("the answer is not that of OpenSearch or Elasticsearch: the URL names the server, and no index")
	case server.Distribution == "opensearch":
		return "OpenSearch " + server.Number, nil
	default:
		return "Elasticsearch " + server.Number, nil
	}
}
