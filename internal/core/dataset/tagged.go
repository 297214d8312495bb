package dataset

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/sluice/sluice/internal/core/rule"
)

// tagLookupRows is the number of rows whose tags are looked up at once.
const tagLookupRows = 2000

var errLimitReached = errors.New("the limit is reached")

// taggedReader adds the field tags to a dataset on another server, which cannot see the tags.
//
// The server gets a wider rule, in which each test of tags is assumed to favour a match. It also returns, as probes, the results of
// the rule's other parts. Sluice then tests the tags a batch at a time, so memory does not grow with the members.
type taggedReader struct {
	Reader
	own     bun.IDB
	dataset string
}

func (t *taggedReader) Fields() []rule.Field {
	return append(slices.Clip(t.Reader.Fields()), tagsField())
}

// candidate is a row, with the tags that its member holds.
type candidate struct {
	Row
	tags []string
}

type predicate func(candidate) bool

// split returns the wider query for the server, and the predicate that filters the rows that it returns.
func split(query Query) (Query, predicate) {
	var decide func(c rule.Condition) predicate
	decide = func(c rule.Condition) predicate {
		if !c.Tests(TagsField) {
			probe := len(query.Probes)
			query.Probes = append(query.Probes, c)
			return func(row candidate) bool { return row.Probes[probe] }
		}
		if c.Field != nil {
			return func(row candidate) bool {
				return slices.ContainsFunc(row.tags, func(tag string) bool { return c.Op == rule.Present || slices.Contains(c.Values, tag) })
			}
		}
		parts := make([]predicate, len(c.Parts))
		for i, part := range c.Parts {
			parts[i] = decide(part)
		}
		return func(row candidate) bool {
			found := slices.ContainsFunc(parts, func(part predicate) bool { return part(row) == (c.Op == rule.Any) })
			return found != (c.Op == rule.All)
		}
	}
	matches := decide(query.Where)
	query.Where, query.Limit = assume(query.Where, true), 0
	return query, matches
}

// assume replaces each test of tags by what would make the condition come out as wanted.
func assume(c rule.Condition, wanted bool) rule.Condition {
	switch {
	case !c.Tests(TagsField):
		return c
	case c.Field != nil && wanted:
		return rule.Condition{Op: rule.All}
	case c.Field != nil:
		return rule.Condition{Op: rule.Any}
	}
	assumed := rule.Condition{Op: c.Op}
	for _, part := range c.Parts {
		assumed.Parts = append(assumed.Parts, assume(part, wanted != (c.Op == rule.Not)))
	}
	return assumed
}

func (t *taggedReader) Compile(query Query) Compiled {
	if !query.Where.Tests(TagsField) {
		return t.Reader.Compile(query)
	}
	query, _ = split(query)
	compiled := t.Reader.Compile(query)
	compiled.Text += " -- Sluice then tests tags"
	return compiled
}

func (t *taggedReader) Scan(ctx context.Context, query Query, each func(Row) error) error {
	if !query.Where.Tests(TagsField) {
		return t.Reader.Scan(ctx, query, each)
	}
	var (
		batch []candidate
		given int
	)
	wide, matches := split(query)
	flush := func() error {
		err := t.lookUp(ctx, batch)
		for _, row := range batch {
			if err != nil || !matches(row) {
				continue
			}
			if err, given = each(row.Row), given+1; err == nil && given == query.Limit {
				err = errLimitReached
			}
		}
		batch = batch[:0]
		return err
	}
	err := t.Reader.Scan(ctx, wide, func(row Row) error {
		batch = append(batch, candidate{Row: Row{bytes.Clone(row.Key), bytes.Clone(row.Record), slices.Clone(row.Probes)}})
		if len(batch) < tagLookupRows {
			return nil
		}
		return flush()
	})
	if err == nil {
		err = flush()
	}
	if errors.Is(err, errLimitReached) {
		return nil
	}
	return err
}

func (t *taggedReader) lookUp(ctx context.Context, batch []candidate) error {
	keys := make([]string, len(batch))
	for i, row := range batch {
		keys[i] = string(row.Key)
	}
	var held []struct {
		Place int
		Tag   string
	}
	err := t.own.NewRaw(`
		select place - 1 as place, tag from unnest(?::text[]) with ordinality asked (key, place),
			lateral (select tag from member_tag where dataset = ? and key = asked.key offset 0) held`,
		pgdialect.Array(keys), t.dataset).Scan(ctx, &held)
	for _, each := range held {
		if row := &batch[each.Place]; row.Key != nil {
			row.tags = append(row.tags, each.Tag)
		}
	}
	return err
}

// withoutTags is a dataset in a database where the name member_tag is taken. It refuses only the queries that test tags.
type withoutTags struct {
	Reader
	refusal error
}

func (w withoutTags) Scan(ctx context.Context, query Query, each func(Row) error) error {
	if query.Where.Tests(TagsField) || slices.ContainsFunc(query.Probes, func(probe rule.Condition) bool { return probe.Tests(TagsField) }) {
		return w.refusal
	}
	return w.Reader.Scan(ctx, query, each)
}
