package review

import (
	"context"
	"encoding/json"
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

// CandidateStatus is the decision on a candidate.
type CandidateStatus string

// The statuses of a candidate.
const (
	CandidatePending  CandidateStatus = "pending"
	CandidateApproved CandidateStatus = "approved"
	CandidateRejected CandidateStatus = "rejected"
	CandidateMerged   CandidateStatus = "merged"
)

// CandidateStatuses lists the statuses of a candidate.
func CandidateStatuses() []CandidateStatus {
	return []CandidateStatus{CandidatePending, CandidateApproved, CandidateRejected, CandidateMerged}
}

// Candidate groups one extraction's mentions of the same entity or relation.
type Candidate struct {
	ID           string          `bun:"id" json:"id"`
	ExtractionID string          `bun:"task_id" json:"task_id"`
	Number       int64           `bun:"number" json:"-"`
	Status       CandidateStatus `bun:"status" json:"status"`
	Locked       bool            `bun:"locked_by_confirm" json:"locked_by_confirm"`
	Published    bool            `bun:"published" json:"published"`
	Key          string          `bun:"key" json:"-"`
	UID          string          `bun:"uid" json:"uid"`
	extraction.Element
	Spellings  []string          `bun:"spellings,array" json:"spellings,omitempty"`
	Mentions   int64             `bun:"mentions" json:"mentions"`
	Evidence   []json.RawMessage `bun:"evidence,type:json" json:"evidence,omitempty"`
	MergedInto string            `bun:"merged_into" json:"merged_into,omitempty"`
	MergedName string            `bun:"merged_name" json:"merged_name,omitempty"`
	ReviewedBy string            `bun:"reviewed_by" json:"reviewed_by,omitempty"`
	// Revision is the extraction's revision after the last decision that changed this candidate.
	Revision int64 `bun:"revision" json:"revision"`
}

// Cursor returns the paging cursor that continues a list after this row.
func (c Candidate) Cursor() string { return strconv.FormatInt(c.Number, 10) }

const entityMentions, relationMentions = bun.Ident("sluice.kg_entity_mention"), bun.Ident("sluice.kg_relation_mention")

const (
	entityElement   = `'entity' as kind, code, properties, name, null::json as "from", null::json as "to"`
	relationElement = `'relation' as kind, code, properties, null as name,
		json_build_object('code', from_code, 'name', from_name) as "from", json_build_object('code', to_code, 'name', to_name) as "to"`
	candidateColumns = `id, task_id, number, status, locked_by_confirm, publish_datetime is not null as published, key, uid, mentions, reviewed_by, revision`
	evidenceIn       = `(select json_agg((select evidence from ?4 where task_id = ?0 and number = given)) from unnest(sample) given) as evidence`
)

// Selection filters one extraction's candidates. An empty field matches all candidates.
type Selection struct {
	Kind extraction.ElementKind `json:"kind,omitempty" enum:"entity,relation"`
	Code string                 `json:"code,omitempty"`
	Name string                 `json:"name,omitempty" doc:"A part of the name, or of the name at either end, in any letter case."`
}

// condition returns the selection as an SQL condition on t's candidate table.
func (s Selection) condition(db bun.IDB, t tables) *bun.RawQuery {
	named := graph.Contains("name", s.Name)
	if t == relations {
		named = bun.SafeQuery("? or ?", graph.Contains("from_name", s.Name), graph.Contains("to_name", s.Name))
	}
	return db.NewRaw(`? and ? in ('', code) and (?)`, s.Kind == "" || s.Kind == t.kind, connect.Text(s.Code), named)
}

// Filter selects a page of candidates.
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
	err = s.withExtraction(ctx, actor, access.Viewer, id, func(ctx context.Context, in *reviewTx) error {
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

func (in *reviewTx) candidates(ctx context.Context, limit int, where func(tables) *bun.RawQuery) ([]Candidate, error) {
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

// parseCandidateID splits a candidate's id, which is its extraction's id, a dash and its number.
func parseCandidateID(id string) (extractionID string, number int64, err error) {
	extractionID, digits, _ := strings.Cut(id, "-")
	if number, err = strconv.ParseInt(digits, 10, 64); err != nil || strconv.FormatInt(number, 10) != digits {
		return "", 0, candidateNotFound(id)
	}
	return extractionID, number, nil
}

func candidateNotFound(id string) error { return fault.NotFound.New("there is no candidate %q", id) }

// Candidate returns a candidate by its id. A revoked extraction has no candidates.
func (s *Service) Candidate(ctx context.Context, actor access.Actor, id string) (*Candidate, error) {
	extractionID, number, err := parseCandidateID(id)
	if err != nil {
		return nil, err
	}
	var found []Candidate
	err = s.withExtraction(ctx, actor, access.Viewer, extractionID, func(ctx context.Context, in *reviewTx) error {
		if in.extraction.Status == extraction.Revoked {
			return candidateNotFound(id)
		}
		found, err = in.byNumbers(ctx, []int64{number})
		return err
	})
	if fault.KindOf(err) == fault.NotFound {
		err = candidateNotFound(id)
	}
	if err != nil {
		return nil, err
	}
	return &found[0], nil
}

// byNumbers returns the candidates with the given numbers, which must all exist.
func (in *reviewTx) byNumbers(ctx context.Context, numbers []int64) ([]Candidate, error) {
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
			return nil, candidateNotFound(in.extraction.ID + "-" + strconv.FormatInt(number, 10))
		}
	}
	return found, nil
}

// MentionFilter selects a page of mentions. An empty field matches all mentions.
type MentionFilter struct {
	Status extraction.MentionStatus
	// Candidate is a candidate's id, and selects the mentions that it groups.
	Candidate string
	paging.Request
}

// Mentions lists an extraction's mentions in the order of their numbers, which is the order that the extractor gave them.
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
	err = s.withExtraction(ctx, actor, access.Viewer, id, func(ctx context.Context, in *reviewTx) error {
		return in.sql(`
			(select number, status, evidence, `+entityElement+` from sluice.kg_entity_mention`+page+`) union all
			(select number, status, evidence, `+relationElement+` from sluice.kg_relation_mention`+page+`) order by number limit nullif(?4, 0)`,
			after, connect.Text(string(filter.Status)), key, filter.Limit).Scan(ctx, &found)
	})
	return found, err
}
