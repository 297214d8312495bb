package audience

import (
	"encoding/json"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/models"
)

// Audience is what is kept of an Audience resource from run to run.
type Audience struct {
	bun.BaseModel `bun:"table:sluice.audience"`

	ID         int32  `bun:"id,pk,autoincrement"`
	ResourceID string `bun:"resource_id"`
	Name       string `bun:"name"`
	Dataset    string `bun:"dataset"`
	AppliedID  int64  `bun:"applied_id,nullzero"`
}

// SelectionState is what became of a selection.
type SelectionState string

// The states of a selection.
const (
	Dry      SelectionState = "dry"
	Held     SelectionState = "held"
	Approved SelectionState = "approved" // and about to be applied
	Rejected SelectionState = "rejected"
	Outdated SelectionState = "outdated" // a newer run selected while it was held
	Applied  SelectionState = "applied"
)

// Selection is what one run of an audience found.
type Selection struct {
	bun.BaseModel `bun:"table:sluice.selection" json:"-"`

	ID         int64           `bun:"id,pk,autoincrement" json:"-"`
	AudienceID int32           `bun:"audience_id" json:"-"`
	RunID      string          `bun:"run_id" json:"-"`
	State      SelectionState  `bun:"state" json:"state"`
	Snapshot   json.RawMessage `bun:"snapshot,type:json" json:"-"`
	Selected   int64           `bun:"selected" json:"-"`
	Entered    int64           `bun:"entered" json:"-"`
	Left       int64           `bun:"left" json:"-"`
	// HoldReason says why it was held or, of a dry run, why it would be.
	HoldReason string `bun:"hold_reason,nullzero" json:"hold_reason,omitempty"`
	Sample     Sample `bun:"sample,type:json" json:"sample"`
}

// Sample is the first few keys that enter and that leave.
type Sample struct {
	Entered []string `bun:"entered,array" json:"entered"`
	Left    []string `bun:"left,array" json:"left"`
}

// Movement holds the counts of an audience's run.
type Movement struct {
	Selected int64 `json:"selected"`
	// Entered and Left include the members whose calls are still due from an earlier run.
	Entered int64 `json:"entered"`
	Left    int64 `json:"left"`
	// Delivered and Failed count steps: a member with two counts twice.
	Delivered int64 `json:"delivered"`
	Failed    int64 `json:"failed"`
	Held      bool  `json:"held"`
}

// MovementOf reads the counts from a run's counters.
func MovementOf(run *models.Run) *Movement {
	c := run.Counters
	return &Movement{c["selected"], c["entered"], c["left"], c["delivered"], c["failed"], run.Status == models.RunHeld}
}

// DeliveryStatus is where one step for one member stands.
type DeliveryStatus string

// The statuses of a delivery.
const (
	Pending   DeliveryStatus = "pending"
	Attempted DeliveryStatus = "attempted" // it may have arrived, and will be sent again
	Delivered DeliveryStatus = "delivered"
	Failed    DeliveryStatus = "failed"  // until the next run
	Dropped   DeliveryStatus = "dropped" // the member moved again, the step was removed, or a new delivery has replaced it
)

// DeliveryStatuses lists every status of a delivery.
func DeliveryStatuses() []DeliveryStatus {
	return []DeliveryStatus{Pending, Attempted, Delivered, Failed, Dropped}
}
