package review

import (
	"context"
	"strconv"
	"strings"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/graphs/extraction"
	"github.com/sluice/sluice/internal/feature/graphs/graph"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/paging"
)

const entityMentions, relationMentions = bun.Ident("sluice.kg_entity_mention"), bun.Ident("sluice.kg_relation_mention")

const (
	entityElement   = `'entity' as kind, code, properties, name, null::json as "from", null::json as "to"`
	relationElement = `'relation' as kind, code, properties, null as name,
		json_build_object('code', from_code, 'name', from_name) as "from", json_build_object('code', to_code, 'name', to_name) as "to"`
	candidateColumns = `id, task_id, number, status, locked_by_confirm, publish_datetime is not null as published, key, uid, mentions, reviewed_by, revision`
	evidenceIn       = `(select json_agg((select evidence from ?4 where task_id = ?0 and number = given)) from unnest(sample) given) as evidence`
)

// Selection picks among one extraction's candidates. An empty field picks all.
type Selection struct {
	Kind extraction.ElementKind `json:"kind,omitempty" enum:"entity,relation"`
	Code string                 `json:"code,omitempty"`
	Name string                 `json:"name,omitempty" doc:"A part of the name, or of the name at either end, in any letter case."`
}

// condition is on a row of one kind's candidates.
func (s Selection) condition(db bun.IDB, t tables) *bun.RawQuery {
	named := graph.Contains("name", s.Name)
	if t == relations {
		named = bun.SafeQuery("? or ?", graph.Contains("from_name", s.Name), graph.Contains("to_name", s.Name))
	}
	return db.NewRaw(`? and ? in ('', code) and (?)`, s.Kind == "" || s.Kind == t.kind, connect.Text(s.Code), named)
}

// Filter picks a page of candidates.
type Filter struct {
	Selection
	Status CandidateStatus
	paging.Request
}

// Candidates lists the entities and then the relations, by code and name. A revoked extraction has none.
func (s *Service) Candidates(ctx context.Context, actor access.Actor, id string, filter Filter) (found []Candidate, err error) {
	after, err := filter.Serial()
	if err != nil {
		return nil, err
	}
	found = []Candidate{}
	err = s.look(ctx, actor, access.Viewer, id, func(ctx context.Context, in *session) error {
		if in.extraction.Status == extraction.Revoked {
			return nil
		}
		found, err = in.candidates(ctx, filter.Limit, func(t tables) *bun.RawQuery {
			return in.NewRaw(`number > ? and ? in ('', status) and ?`, after, connect.Text(string(filter.Status)), filter.condition(in, t))
		})
		return err
	})
	return found, err
}

func (in *session) candidates(ctx context.Context, limit int, where func(tables) *bun.RawQuery) ([]Candidate, error) {
	found := []Candidate{}
	for _, t := range bothKinds {
		columns, mentions := bun.Safe(entityElement+`, spellings, merged_into, merged_name`), entityMentions
		if t == relations {
			columns, mentions = relationElement, relationMentions
		}
		if limit > 0 && len(found) == limit {
			break
		}
		var more []Candidate
		err := in.sql(`select `+candidateColumns+`, ?2, `+evidenceIn+` from ?1 where task_id = ?0 and ?3 order by number limit nullif(?5, 0)`,
			t.candidate, columns, where(t), mentions, max(0, limit-len(found))).Scan(ctx, &more)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return found, nil
}

// locate takes a candidate's id apart: its extraction's id, a dash, and its number there.
func locate(id string) (extractionID string, number int64, err error) {
	extractionID, digits, _ := strings.Cut(id, "-")
	if number, err = strconv.ParseInt(digits, 10, 64); err != nil || strconv.FormatInt(number, 10) != digits {
		return "", 0, missing(id)
	}
	return extractionID, number, nil
}

func missing(id string) error { return fault.NotFound.New("there is no candidate %q", id) }

// Candidate returns one, unless its extraction is revoked.
func (s *Service) Candidate(ctx context.Context, actor access.Actor, id string) (*Candidate, error) {
	extractionID, number, err := locate(id)
	if err != nil {
		return nil, err
	}
	var found []Candidate
	err = s.look(ctx, actor, access.Viewer, extractionID, func(ctx context.Context, in *session) error {
		if in.extraction.Status == extraction.Revoked {
			return missing(id)
		}
		found, err = in.numbered(ctx, []int64{number})
		return err
	})
	if fault.KindOf(err) == fault.NotFound {
		err = missing(id)
	}
	if err != nil {
		return nil, err
	}
	return &found[0], nil
}

// numbered returns the candidates with those numbers, which must all exist.
func (in *session) numbered(ctx context.Context, numbers []int64) ([]Candidate, error) {
	found, err := in.candidates(ctx, 0, func(tables) *bun.RawQuery { return in.NewRaw(`number in (?)`, bun.List(numbers)) })
	if err != nil {
		return nil, err
	}
	present := map[int64]bool{}
	for _, c := range found {
		present[c.Number] = true
	}
	for _, number := range numbers {
		if !present[number] {
			return nil, missing(in.extraction.ID + "-" + strconv.FormatInt(number, 10))
		}
	}
	return found, nil
}

// Tally counts an extraction's candidates.
type Tally struct {
	Entities  int64 `bun:"entities" json:"entities"`
	Relations int64 `bun:"relations" json:"relations"`
	Pending   int64 `bun:"pending" json:"pending"`
	Approved  int64 `bun:"approved" json:"approved"`
	Rejected  int64 `bun:"rejected" json:"rejected"`
	Merged    int64 `bun:"merged" json:"merged"`
	// Published are those of the approved and the merged that are.
	Published int64 `bun:"published" json:"published"`
}

// Report is an extraction, and how far its review has come.
type Report struct {
	extraction.Extraction
	Candidates Tally `json:"candidates"`
}

// Report returns that of an extraction.
func (s *Service) Report(ctx context.Context, actor access.Actor, id string) (report *Report, err error) {
	err = s.look(ctx, actor, access.Viewer, id, func(ctx context.Context, in *session) error {
		report = &Report{Extraction: *in.extraction}
		if report.Status != extraction.Revoked {
			report.Candidates, err = in.tally(ctx)
		}
		return err
	})
	return report, err
}

func (in *session) tally(ctx context.Context) (tally Tally, err error) {
	err = in.sql(`
		select count(*) filter (where entity) as entities, count(*) filter (where not entity) as relations,
			count(*) filter (where status = 'pending') as pending, count(*) filter (where status = 'approved') as approved,
			count(*) filter (where status = 'rejected') as rejected, count(*) filter (where status = 'merged') as merged,
			count(publish_datetime) as published
		from (select true as entity, status, publish_datetime from sluice.kg_entity_candidate where task_id = ?0
			union all select false, status, publish_datetime from sluice.kg_relation_candidate where task_id = ?0) candidates`).Scan(ctx, &tally)
	return tally, err
}

// MentionFilter picks a page of mentions. An empty field picks all.
type MentionFilter struct {
	Status extraction.MentionStatus
	// Candidate picks those that it was made of.
	Candidate string
	paging.Request
}

// Mentions lists an extraction's, in the order in which they came.
func (s *Service) Mentions(ctx context.Context, actor access.Actor, id string, filter MentionFilter) ([]extraction.Mention, error) {
	after, err := filter.Serial()
	if err != nil {
		return nil, err
	}
	var key *string
	if filter.Candidate != "" {
		c, err := s.Candidate(ctx, actor, filter.Candidate)
		if err != nil {
			return nil, err
		}
		key = &c.Key
	}
	const page = ` where task_id = ?0 and number > ?1 and ?2 in ('', status) and key = coalesce(?3::uuid, key) order by number limit nullif(?4, 0)`
	found := []extraction.Mention{}
	err = s.look(ctx, actor, access.Viewer, id, func(ctx context.Context, in *session) error {
		return in.sql(`
			(select number, status, evidence, `+entityElement+` from sluice.kg_entity_mention`+page+`) union all
			(select number, status, evidence, `+relationElement+` from sluice.kg_relation_mention`+page+`) order by number limit nullif(?4, 0)`,
			after, connect.Text(string(filter.Status)), key, filter.Limit).Scan(ctx, &found)
	})
	return found, err
}
