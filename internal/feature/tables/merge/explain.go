package merge

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/feature/tables/record"
)

// The rules that decide a column or a rank, in the words that users read.
const (
	RuleOnly       = "the only source"
	RuleRefreshed  = "the latest source_refresh_datetime"
	RulePublished  = "the latest publish_datetime"
	RuleUploaded   = "the same dates, so the later upload"
	RuleURI        = "the same dates, so the greatest URI"
	RuleFullName   = "the highest-ranked source with a full company name"
	RuleNoFullName = "no source has a full company name, so the highest-ranked"
	RuleFirstScan  = "the earliest scan from the year 2000 on"
	RuleHasColumn  = "the highest-ranked file that has the column"
	RuleNoColumn   = "no source has the column"
	RuleCorrection = "an edit, which stands until a later source gives another value"
	RuleKey        = "the id is made from it"
)

// Rules lists the rules, for translators.
func Rules() []string {
	return []string{
		RuleOnly, RuleRefreshed, RulePublished, RuleUploaded, RuleURI, RuleFullName, RuleNoFullName, RuleFirstScan,
		RuleHasColumn, RuleNoColumn, RuleCorrection, RuleKey,
	}
}

// Explanation says where each value of a job or a company came from.
type Explanation struct {
	Type string `json:"type"`
	ID   string `json:"id"`
	// Sources are ranked, the highest first. A key that only has tags has none, and no columns.
	Sources []Source   `json:"sources"`
	Columns []Decision `json:"columns"`
	Tags    []TagList  `json:"tags"`
}

// Source is one source row.
type Source struct {
	Rank      int        `json:"rank"`
	URI       string     `json:"uri"`
	Published time.Time  `json:"publish_datetime"`
	Refreshed *time.Time `json:"source_refresh_datetime,omitempty"`
	// Columns are those that an import has, or that an edit changed. A dated archive has all, and lists none.
	Columns []string `json:"columns,omitempty"`
	// LostBy is the rule by which the first outranks it.
	LostBy string `json:"lost_by,omitempty"`
}

// Decision is how one column got its value.
type Decision struct {
	Column string `json:"column"`
	// Claim is the winning value. It has no URI if no source has a usable value.
	Claim
	Rule string `json:"rule"`
	// Lost are the claims of the other sources that have the column.
	Lost []Claim `json:"lost"`
}

// Claim is the value that one source row has for a column.
type Claim struct {
	Value json.RawMessage `json:"value"`
	URI   string          `json:"uri,omitempty"`
	Rank  int             `json:"rank,omitempty"`
	// Time is the value of a column of times.
	Time time.Time `json:"-"`
}

// Text is the value as people read it, and "" for NULL.
func (c Claim) Text() string {
	var text string
	if json.Unmarshal(c.Value, &text) != nil {
		return string(c.Value)
	}
	return text
}

// Disputed lists the losing values that differ from the winner. Each appears once, with its highest-ranked source.
func (d Decision) Disputed() (claims []Claim) {
	seen := map[string]bool{string(d.Value): true}
	for _, claim := range d.Lost {
		if !seen[string(claim.Value)] {
			claims, seen[string(claim.Value)] = append(claims, claim), true
		}
	}
	return claims
}

// TagList is one source's list of tags.
type TagList struct {
	URI         string    `json:"uri"`
	Contributor string    `json:"contributor" bun:"-"`
	Published   time.Time `json:"publish_datetime"`
	Tags        []string  `json:"tags" bun:",array"`
	// Counts is true of each contributor's highest-ranked list.
	Counts bool `json:"counts"`
}

// Explain finds which source and which rule gave each value of a key's main row. tx must be a snapshot, in UTC.
func Explain(ctx context.Context, tx bun.IDB, t *record.Type, key string) (*Explanation, error) {
	e := &Explanation{Type: t.Name, ID: key, Sources: []Source{}, Columns: []Decision{}, Tags: []TagList{}}
	var main, sources sql.NullString
	err := tx.NewRaw(`select (select to_json(main) from ?0 main where id = ?1), (`+rankedRowsSQL(t, "?1")+`)`, bun.Ident(t.Name), key).
		Scan(ctx, &main, &sources)
	if err == nil && main.Valid {
		err = e.describe(t, []byte(main.String), []byte(sources.String))
	}
	if err != nil {
		return nil, fmt.Errorf("explain the %s: %w", t.Name, err)
	}
	err = tx.NewRaw(`
		select uri, publish_datetime as published, array_remove(array_agg(tag_name order by seq), null) as tags,
			rank() over (partition by split_part(uri, '@', 1) order by ?0) = 1 as counts
		from ?1 left join sluice.source_detail using (uri) where ?2 = ?3 group by uri, publish_datetime, upload_datetime order by ?0`,
		bun.Safe(dateOrder), bun.Ident(t.Tags().SourceTable()), bun.Ident(t.Key), key).Scan(ctx, &e.Tags)
	for i := range e.Tags {
		e.Tags[i].Contributor = record.Contributor(e.Tags[i].URI)
	}
	return e, err
}

func (e *Explanation) describe(t *record.Type, mainRow, sourceRows json.RawMessage) error {
	var (
		main   values
		ranked []*sourceRow
	)
	if err := errors.Join(json.Unmarshal(mainRow, &main), json.Unmarshal(sourceRows, &ranked)); err != nil {
		return err
	}
	overall := RuleOnly
	for i, row := range ranked {
		source := Source{Rank: i + 1, URI: row.URI, Published: row.Published, Columns: row.Columns}
		if err := json.Unmarshal(row.Values.get(t.Freshness), &source.Refreshed); err != nil {
			return err
		}
		if i > 0 {
			source.LostBy, overall = decidingRule(ranked[0], row), decidingRule(ranked[0], ranked[1])
		}
		e.Sources = append(e.Sources, source)
	}
	for _, column := range t.Columns {
		if column.Name == t.Key {
			continue
		}
		chosen := decide(t, e.ID, column, ranked)
		d := Decision{Column: column.Name, Claim: claimOf(column, main, Source{}), Rule: cmp.Or(chosen.rule, overall), Lost: []Claim{}}
		for i, row := range ranked {
			if row == chosen.row {
				d.URI, d.Rank = row.URI, i+1
			} else if row.has(column.Name) {
				d.Lost = append(d.Lost, claimOf(column, row.Values, e.Sources[i]))
			}
		}
		e.Columns = append(e.Columns, d)
	}
	return nil
}

func claimOf(column record.Column, row values, source Source) Claim {
	claim := Claim{Value: row.get(column.Name), URI: source.URI, Rank: source.Rank}
	if column.IsTime() {
		_ = json.Unmarshal(claim.Value, &claim.Time) // a time before the year 1 fails, and is shown as text
	}
	return claim
}
