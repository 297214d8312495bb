package opensearch

import (
	"bytes"
	"cmp"
	"context"
	"net/http"

	"github.com/sluice/sluice/internal/platform/fault"
)

const wholeOrNothing = "allow_partial_search_results=false&"

// cursor is the place of a scan, in the reader's point in time or in a scroll.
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
	return p, p.Shards.whole()
}

// nextAtPointInTime pages in the order _doc, which alone lets the server skip to where a page begins.
//
// Each shard numbers its documents from 0, so there are ties. The tiebreaker _shard_doc came only with Elasticsearch 7.12
// and OpenSearch 3.3, so a page ends between two numbers instead. It is asked for only where one tie could fill a page.
func (c *cursor) nextAtPointInTime(ctx context.Context) (*page, error) {
	r, s := c.reader, c.search
	id, searched := r.pointInTime.current()
	s.PointInTime = object{"id": id, "keep_alive": keepAlive}
	if r.shards >= min(r.maxPage, recordPage) {
		s.Sort = []string{"_doc", "_shard_doc"}
	}
	var p page
	switch err := r.ask(ctx, http.MethodPost, "/_search?"+wholeOrNothing+s.wanted(), s, &p); {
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
		path, body = r.path("/_search?allow_no_indices=false&scroll="+keepAlive+"&"+wholeOrNothing), c.search
	}
	err := r.ask(ctx, http.MethodPost, path+c.search.wanted(), body, &p)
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
