package extraction

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/models"
)

// Status is the state of an extraction.
type Status string

// The statuses of an extraction.
const (
	Created  Status = "created"
	Running  Status = "running"
	Finished Status = "finished"
	Failed   Status = "failed"
	Revoked  Status = "revoked"
)

// Statuses lists the statuses of an extraction.
func Statuses() []Status { return []Status{Created, Running, Finished, Failed, Revoked} }

// Extraction is a row of kg_task: one job for an extractor, or one imported file. Users call it a graph task. It is not an engine task.
type Extraction struct {
	bun.BaseModel `bun:"table:sluice.kg_task,alias:kg_task" json:"-"`

	ID              string          `bun:"id,pk" json:"id"`
	Tenant          string          `bun:"tenant" json:"tenant"`
	Graph           string          `bun:"graph" json:"graph"`
	Extractor       string          `bun:"extractor,nullzero" json:"extractor,omitempty"`
	Source          string          `bun:"source,nullzero" json:"source,omitempty"`
	EntityCodes     []string        `bun:"ext_entity_codes,array" json:"ext_entity_codes"`
	RelationCodes   []string        `bun:"ext_relation_codes,array" json:"ext_relation_codes"`
	Input           json.RawMessage `bun:"input,nullzero" json:"input,omitempty"`
	Status          Status          `bun:"status" json:"status"`
	Error           string          `bun:"error,nullzero" json:"error,omitempty"`
	ExternalID      string          `bun:"external_task_id,nullzero" json:"external_task_id,omitempty"`
	Starts          int             `bun:"starts" json:"starts"`
	Deadline        time.Time       `bun:"deadline,nullzero" json:"deadline,omitzero"`
	ResultsDeadline time.Time       `bun:"results_deadline,nullzero" json:"-"`
	Complete        bool            `bun:"complete" json:"complete"`
	Mentions        int64           `bun:"mentions" json:"mentions"`
	Invalid         int64           `bun:"invalid" json:"invalid"`
	CreatedBy       string          `bun:"created_by" json:"created_by"`
	Created         time.Time       `bun:"create_datetime,nullzero" json:"created_at"`
	Grouped         time.Time       `bun:"group_datetime,nullzero" json:"grouped_at,omitzero"`
	Published       time.Time       `bun:"publish_datetime,nullzero" json:"published_at,omitzero"`
	// Revision counts the decisions on its candidates.
	Revision int64 `bun:"revision" json:"revision"`
}

// Starting reports whether the extraction has been started, and its extractor has not answered yet.
func (e Extraction) Starting() bool { return e.Status == Created && !e.Deadline.IsZero() }

// Abandoned reports whether the extractor reported that it had finished, but did not send all of its results in time.
func (e Extraction) Abandoned() bool {
	return e.Status == Finished && !e.Complete && time.Now().After(e.ResultsDeadline)
}

// Cursor returns the paging cursor that continues a list after this row.
func (e Extraction) Cursor() string { return models.TimeCursor(e.Created, e.ID) }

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

// Title describes the element in one line.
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

// Cursor returns the paging cursor that continues a list after this row.
func (m Mention) Cursor() string { return strconv.FormatInt(m.Number, 10) }
