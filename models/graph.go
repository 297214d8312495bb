package models

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/uptrace/bun"
)

// ExtractionStatus is where an extraction stands with its extractor.
type ExtractionStatus string

// The statuses of an extraction.
const (
	ExtractionCreated  ExtractionStatus = "created"
	ExtractionRunning  ExtractionStatus = "running"
	ExtractionFinished ExtractionStatus = "finished"
	ExtractionFailed   ExtractionStatus = "failed"
	ExtractionRevoked  ExtractionStatus = "revoked"
)

// ExtractionStatuses lists them.
func ExtractionStatuses() []ExtractionStatus {
	return []ExtractionStatus{ExtractionCreated, ExtractionRunning, ExtractionFinished, ExtractionFailed, ExtractionRevoked}
}

// Extraction is a kg_task: one piece of work for an extractor, or one imported file. It is no task of the engine's.
type Extraction struct {
	bun.BaseModel `bun:"table:sluice.kg_task,alias:kg_task" json:"-"`

	ID              string           `bun:"id,pk" json:"id"`
	Tenant          string           `bun:"tenant" json:"tenant"`
	Graph           string           `bun:"graph" json:"graph"`
	Extractor       string           `bun:"extractor,nullzero" json:"extractor,omitempty"`
	Source          string           `bun:"source,nullzero" json:"source,omitempty"`
	EntityCodes     []string         `bun:"ext_entity_codes,array" json:"ext_entity_codes"`
	RelationCodes   []string         `bun:"ext_relation_codes,array" json:"ext_relation_codes"`
	Input           json.RawMessage  `bun:"input,nullzero" json:"input,omitempty"`
	Status          ExtractionStatus `bun:"status" json:"status"`
	Error           string           `bun:"error,nullzero" json:"error,omitempty"`
	ExternalID      string           `bun:"external_task_id,nullzero" json:"external_task_id,omitempty"`
	Starts          int              `bun:"starts" json:"starts"`
	Deadline        time.Time        `bun:"deadline,nullzero" json:"deadline,omitzero"`
	ResultsDeadline time.Time        `bun:"results_deadline,nullzero" json:"-"`
	Complete        bool             `bun:"complete" json:"complete"`
	Mentions        int64            `bun:"mentions" json:"mentions"`
	Invalid         int64            `bun:"invalid" json:"invalid"`
	CreatedBy       string           `bun:"created_by" json:"created_by"`
	Created         time.Time        `bun:"create_datetime,nullzero" json:"created_at"`
	Grouped         time.Time        `bun:"group_datetime,nullzero" json:"grouped_at,omitzero"`
	Published       time.Time        `bun:"publish_datetime,nullzero" json:"published_at,omitzero"`
	// Revision counts the decisions on its candidates.
	Revision int64 `bun:"revision" json:"revision"`
}

// Starting reports whether it has been started, and the extractor has yet to answer.
func (e Extraction) Starting() bool { return e.Status == ExtractionCreated && !e.Deadline.IsZero() }

// Abandoned reports whether its extractor has said that it has finished, and has fallen silent before the last results.
func (e Extraction) Abandoned() bool {
	return e.Status == ExtractionFinished && !e.Complete && time.Now().After(e.ResultsDeadline)
}

// Cursor is where a list goes on from after this row.
func (e Extraction) Cursor() string { return cursor(e.Created, e.ID) }

// ElementKind says whether something is to become a node or an edge.
type ElementKind string

// The kinds of element.
const (
	Entity   ElementKind = "entity"
	Relation ElementKind = "relation"
)

// End names the entity at one end of a relation.
type End struct {
	Code string `json:"code"`
	Name string `json:"name"`
}

// Element is an entity, which has a name, or a relation, which has two ends.
type Element struct {
	Kind       ElementKind     `bun:"kind" json:"kind" enum:"entity,relation"`
	Code       string          `bun:"code" json:"code"`
	Name       string          `bun:"name" json:"name,omitempty"`
	From       *End            `bun:"from,type:json" json:"from,omitempty"`
	To         *End            `bun:"to,type:json" json:"to,omitempty"`
	Properties json.RawMessage `bun:"properties" json:"properties,omitempty"`
}

// Title names it in one line.
func (e Element) Title() string {
	if e.Kind == Relation {
		return e.From.Name + " → " + e.To.Name
	}
	return e.Name
}

// MentionStatus says whether a mention's codes are in its extraction's schema.
type MentionStatus string

// The statuses of a mention.
const (
	MentionActive  MentionStatus = "active"
	MentionInvalid MentionStatus = "invalid"
)

// Mention is one record as the extractor gave it.
type Mention struct {
	Number int64         `bun:"number" json:"number"`
	Status MentionStatus `bun:"status" json:"status"`
	Element
	Evidence json.RawMessage `bun:"evidence" json:"evidence,omitempty"`
}

// Cursor is where a list goes on from after this row.
func (m Mention) Cursor() string { return strconv.FormatInt(m.Number, 10) }

// CandidateStatus is what has been decided of a candidate.
type CandidateStatus string

// The statuses of a candidate.
const (
	CandidatePending  CandidateStatus = "pending"
	CandidateApproved CandidateStatus = "approved"
	CandidateRejected CandidateStatus = "rejected"
	CandidateMerged   CandidateStatus = "merged"
)

// CandidateStatuses lists them.
func CandidateStatuses() []CandidateStatus {
	return []CandidateStatus{CandidatePending, CandidateApproved, CandidateRejected, CandidateMerged}
}

// Candidate is the mentions of one extraction that mean the same.
type Candidate struct {
	ID           string          `bun:"id" json:"id"`
	ExtractionID string          `bun:"task_id" json:"task_id"`
	Number       int64           `bun:"number" json:"-"`
	Status       CandidateStatus `bun:"status" json:"status"`
	Locked       bool            `bun:"locked_by_confirm" json:"locked_by_confirm"`
	Published    bool            `bun:"published" json:"published"`
	Key          string          `bun:"key" json:"-"`
	UID          string          `bun:"uid" json:"uid"`
	Element
	Spellings  []string          `bun:"spellings,array" json:"spellings,omitempty"`
	Mentions   int64             `bun:"mentions" json:"mentions"`
	Evidence   []json.RawMessage `bun:"evidence,type:json" json:"evidence,omitempty"`
	MergedInto string            `bun:"merged_into" json:"merged_into,omitempty"`
	MergedName string            `bun:"merged_name" json:"merged_name,omitempty"`
	ReviewedBy string            `bun:"reviewed_by" json:"reviewed_by,omitempty"`
	// Revision is that of its extraction after the last decision that changed this candidate.
	Revision int64 `bun:"revision" json:"revision"`
}

// Cursor is where a list goes on from after this row.
func (c Candidate) Cursor() string { return strconv.FormatInt(c.Number, 10) }
