package opensearch

import (
	"cmp"
	"context"
	"net/http"
	"sync"

	"github.com/sluice/sluice/internal/platform/fault"
)

// pointInTime is the snapshot that a reader's scans share.
type pointInTime struct {
	mu sync.Mutex
	// id is the latest that the server gave, since any answer may replace it. It is "" where scans scroll.
	id string
	// searched is set once the server has answered a search in it.
	searched bool
}

func (p *pointInTime) current() (id string, searched bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.id, p.searched
}

// answered records a search's success, and the id that came with it, if any.
func (p *pointInTime) answered(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.id, p.searched = cmp.Or(id, p.id), true
}

// take returns the id, and forgets it.
func (p *pointInTime) take() (id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	id, p.id = p.id, ""
	return id
}

// openPointInTime opens one, unless the server has none or refuses this user.
func (r *reader) openPointInTime(ctx context.Context) error {
	// Elasticsearch refuses to open one without every shard by default, and before 8.16 knows no parameter for that.
	path := "/_pit?keep_alive=" + keepAlive
	if !r.elasticsearch {
		if r.narrowed { // OpenSearch's forgets the alias that it was opened through
			return nil
		}
		path = "/_search/point_in_time?allow_partial_pit_creation=false&keep_alive=" + keepAlive
	}
	var opened struct {
		ElasticsearchID string `json:"id"`
		OpenSearchID    string `json:"pit_id"`
		Shards          shards `json:"_shards"`
	}
	switch err := r.ask(ctx, http.MethodPost, r.path(path), nil, &opened); {
	case err != nil && fault.Transient(err):
		return err
	case err != nil:
		return nil //nolint:nilerr // scans scroll, and report the refusal if it applies to them too
	}
	r.pointInTime.id = cmp.Or(opened.ElasticsearchID, opened.OpenSearchID)
	if err := opened.Shards.whole(); err != nil {
		return err
	}
	return r.requireSameIndices(ctx)
}

// closePointInTime frees the reader's, if it has one. Later scans scroll.
func (r *reader) closePointInTime(ctx context.Context) {
	switch id := r.pointInTime.take(); {
	case id == "":
	case r.elasticsearch:
		r.release(ctx, "/_pit", object{"id": id})
	default:
		r.release(ctx, "/_search/point_in_time", object{"pit_id": []string{id}})
	}
}
