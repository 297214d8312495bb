package review

import (
	"encoding/json"
	"strconv"

	"github.com/sluice/sluice/internal/feature/graphs/extraction"
)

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
	extraction.Element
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
