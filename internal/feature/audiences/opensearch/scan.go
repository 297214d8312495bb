package opensearch

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/platform/fault"
)

const (
	// keepAlive is long because the snapshot is idle while Sluice computes the diff.
	keepAlive      = "30m"
	recordsPerPage = 500
)

// search is the body of a search request.
type search struct {
	Query        object          `json:"query"`
	Size         int             `json:"size"`
	Sort         []string        `json:"sort"`
	Source       any             `json:"_source"` // a flag, or names
	StoredFields string          `json:"stored_fields,omitempty"`
	DocValues    []docValue      `json:"docvalue_fields,omitempty"`
	Fields       []string        `json:"fields,omitempty"`
	Count        bool            `json:"track_total_hits"`
	PointInTime  object          `json:"pit,omitempty"`
	After        json.RawMessage `json:"search_after,omitempty"`
}

// filterPath returns the parameter that removes the unused parts of a response. A response with _source is not filtered, because
// the server would parse _source to do that, and round its numbers.
func (s search) filterPath() string {
	if s.Source != any(false) {
		return ""
	}
	return "filter_path=_scroll_id,pit_id,timed_out,_shards,hits.total," +
		"hits.hits._id,hits.hits.fields,hits.hits.matched_queries,hits.hits.sort"
}

type docValue struct {
	Field  string `json:"field"`
	Format string `json:"format,omitempty"`
}

type page struct {
	ScrollID      string `json:"_scroll_id"`
	PointInTimeID string `json:"pit_id"`
	TimedOut      bool   `json:"timed_out"`
	Shards        shards `json:"_shards"`
	Hits          struct {
		Total *struct{ Value int } `json:"total"`
		Hits  []hit                `json:"hits"`
	} `json:"hits"`
}

type shards struct {
	Total, Successful, Failed int
	Failures                  []shardFailure
}

func (s shards) requireAll() error {
	if s.Failed == 0 && s.Successful == s.Total {
		return nil
	}
	return fault.Unavailable.New("only %d of %d shards answered: %.500s", s.Successful, s.Total,
		cmp.Or(serverError{FailedShards: s.Failures}.root().Reason, "the others are not available"))
}

func (r *reader) search(query dataset.Query) search {
	s := search{Query: r.matches(query), Size: r.maxPage, Sort: []string{"_doc"}, Source: false, Count: true}
	if path := r.key.docValues(); path != "" {
		s.DocValues = []docValue{{Field: path}}
	}
	switch {
	case query.Records:
		// Ask for the whole _source. To pick fields, the server would parse it and round its numbers.
		s.Source, s.Size = true, min(s.Size, recordsPerPage)
		for _, path := range slices.Compact(slices.Sorted(maps.Values(r.formatted))) {
			s.DocValues = append(s.DocValues, docValue{path, dateFormat})
		}
	case s.DocValues != nil:
		s.StoredFields = "_none_"
	case !r.key[0].is(idField):
		s.Source = r.key.sources()
	}
	s.Fields = slices.DeleteFunc(r.computed(query.Records), func(path string) bool {
		return slices.ContainsFunc(s.DocValues, func(asked docValue) bool { return asked.Field == path })
	})
	if query.Limit > 0 {
		s.Size = min(s.Size, query.Limit)
	}
	return s
}

func (r *reader) Compile(query dataset.Query) dataset.Compiled {
	body := strings.ReplaceAll(string(encode(r.search(query))), string(encode(script)), `"(Sluice's script)"`)
	return dataset.Compiled{Text: "POST /" + r.table + "/_search " + body, Args: []string{}}
}

func (r *reader) Scan(ctx context.Context, query dataset.Query, each func(dataset.Row) error) error {
	reading, cancel := context.WithCancel(ctx)
	pages := make(chan []hit)
	var readErr error
	go func() { // one page ahead
		defer close(pages)
		readErr = r.read(reading, query, pages)
	}()
	defer func() {
		cancel()
		for range pages { // until the scroll is cleared
		}
	}()
	rows := r.rows(query)
	for hits := range pages {
		for i := range hits {
			row, err := rows.of(&hits[i])
			if err == nil {
				err = each(row)
			}
			if err != nil {
				return err
			}
		}
	}
	if readErr != nil {
		return fmt.Errorf("read %s: %w", r.table, readErr)
	}
	return nil
}

// read sends pages until it has as many hits as the first one counted.
func (r *reader) read(ctx context.Context, query dataset.Query, pages chan<- []hit) error {
	c := &cursor{reader: r, search: r.search(query)}
	c.onePage = query.Limit == c.search.Size
	defer c.close(ctx)
	for total, seen := -1, 0; seen != total; {
		p, err := c.next(ctx)
		switch {
		case err != nil:
			return err
		case p.TimedOut:
			return fault.Unavailable.New("the search timed out on the server")
		case total < 0 && p.Hits.Total == nil:
			return fault.Unavailable.New("the server did not count the matches")
		case total < 0:
			total = p.Hits.Total.Value
		}
		hits := p.Hits.Hits
		if seen += len(hits); seen > total || seen < total && len(hits) == 0 {
			return fault.Unavailable.New("the server counted %d matches and sent %d", total, seen)
		}
		if query.Limit > 0 && seen >= query.Limit {
			hits, total = hits[:len(hits)-(seen-query.Limit)], seen
		}
		select {
		case pages <- hits:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
