package opensearch

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"sync"

	"github.com/sluice/sluice/internal/platform/fault"
)

const noPartialResults = "allow_partial_search_results=false&"

// cursor is the position of a scan, in the reader's point in time or in a scroll.
type cursor struct {
	reader *reader
	search search
	// onePage is set where the scan wants no more than its first page.
	onePage  bool
	scrollID string
	// abandoned is set where the server may still be working on a page.
	abandoned bool
}

func (c *cursor) next(ctx context.Context) (p *page, err error) {
	if id, _ := c.reader.pointInTime.current(); id != "" {
		p, err = c.nextAtPointInTime(ctx)
	} else {
		p, err = c.nextInScroll(ctx)
	}
	if c.abandoned = err != nil && ctx.Err() != nil; err != nil {
		return nil, err
	}
	return p, p.Shards.requireAll()
}

// nextAtPointInTime reads the next page with search_after. It sorts by _doc, the only order in which the server can skip to a page's start.
//
// Each shard numbers its documents from 0, so _doc has ties. The tiebreaker _shard_doc needs Elasticsearch 7.12 or OpenSearch 3.3, so
// a page ends between two numbers instead. The tiebreaker is requested only if there are enough shards for one tie to fill a page.
func (c *cursor) nextAtPointInTime(ctx context.Context) (*page, error) {
	r, s := c.reader, c.search
	id, searched := r.pointInTime.current()
	s.PointInTime = object{"id": id, "keep_alive": keepAlive}
	if r.shards >= min(r.maxPage, recordsPerPage) {
		s.Sort = []string{"_doc", "_shard_doc"}
	}
	var p page
	switch err := r.request(ctx, http.MethodPost, "/_search?"+noPartialResults+s.filterPath(), s, &p); {
	case err == nil:
	case fault.KindOf(err) == fault.NotFound:
		return nil, fault.Unavailable.New("an index was deleted while it was read: %w", err)
	case !searched && !fault.Transient(err):
		// A user who may read an alias, but not the indices behind it, can open a point in time and cannot search it.
		r.closePointInTime(ctx)
		return c.nextInScroll(ctx)
	default:
		return nil, err
	}
	r.pointInTime.answered(p.PointInTimeID)
	if len(p.Hits.Hits) == s.Size && !c.onePage {
		p.Hits.Hits = withoutLastTie(p.Hits.Hits)
	}
	if hits := p.Hits.Hits; len(hits) > 0 {
		c.search.After, c.search.Count = hits[len(hits)-1].Sort, false
	}
	return &p, nil
}

// withoutLastTie leaves the hits that have the last document number to the next page, unless there are no others.
func withoutLastTie(hits []hit) []hit {
	number := func(h hit) []byte {
		first, _, _ := bytes.Cut(h.Sort, []byte(","))
		return first
	}
	last := number(hits[len(hits)-1])
	for end := len(hits) - 1; end > 0; end-- {
		if !bytes.Equal(number(hits[end-1]), last) {
			return hits[:end]
		}
	}
	return hits
}

func (c *cursor) nextInScroll(ctx context.Context) (*page, error) {
	var p page
	r, first := c.reader, c.scrollID == ""
	path, body := "/_search/scroll?", any(object{"scroll_id": c.scrollID, "scroll": keepAlive})
	if first {
		path, body = r.path("/_search?allow_no_indices=false&scroll="+keepAlive+"&"+noPartialResults), c.search
	}
	err := r.request(ctx, http.MethodPost, path+c.search.filterPath(), body, &p)
	if c.scrollID = cmp.Or(p.ScrollID, c.scrollID); err == nil && first {
		err = r.requireSameIndices(ctx)
	}
	return &p, err
}

func (c *cursor) close(ctx context.Context) {
	if c.abandoned {
		c.reader.cancelSearches(ctx)
	}
	if c.scrollID != "" {
		c.reader.release(ctx, "/_search/scroll", object{"scroll_id": []string{c.scrollID}})
	}
}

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

// openPointInTime opens a point in time, unless the server does not support them or refuses this user.
func (r *reader) openPointInTime(ctx context.Context) error {
	// Elasticsearch refuses to open one without every shard by default, and before 8.16 knows no parameter for that.
	path := "/_pit?keep_alive=" + keepAlive
	if !r.elasticsearch {
		if r.mayBeFiltered { // OpenSearch's point in time ignores the filter of an alias
			return nil
		}
		path = "/_search/point_in_time?allow_partial_pit_creation=false&keep_alive=" + keepAlive
	}
	var opened struct {
		ElasticsearchID string `json:"id"`
		OpenSearchID    string `json:"pit_id"`
		Shards          shards `json:"_shards"`
	}
	switch err := r.request(ctx, http.MethodPost, r.path(path), nil, &opened); {
	case err != nil && fault.Transient(err):
		return err
	case err != nil:
		return nil //nolint:nilerr // scans scroll, and report the refusal if it applies to them too
	}
	r.pointInTime.id = cmp.Or(opened.ElasticsearchID, opened.OpenSearchID)
	if err := opened.Shards.requireAll(); err != nil {
		return err
	}
	return r.requireSameIndices(ctx)
}

// closePointInTime frees the reader's point in time, if it has one. Later scans scroll.
func (r *reader) closePointInTime(ctx context.Context) {
	switch id := r.pointInTime.take(); {
	case id == "":
	case r.elasticsearch:
		r.release(ctx, "/_pit", object{"id": id})
	default:
		r.release(ctx, "/_search/point_in_time", object{"pit_id": []string{id}})
	}
}
