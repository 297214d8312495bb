package models

import (
	"time"

	"github.com/uptrace/bun"
)

// Occasion is what a notice is about.
type Occasion string

// The occasions.
const (
	OnFailure  Occasion = "failure"
	OnRejected Occasion = "rejected"
	OnHeld     Occasion = "held"
	OnMissed   Occasion = "missed"
	OnRecovery Occasion = "recovery"
	OnTest     Occasion = "test" // somebody tries the channel out
)

// Occasions lists those that a policy may name.
func Occasions() []Occasion { return []Occasion{OnFailure, OnRejected, OnHeld, OnMissed, OnRecovery} }

// Notice tells people what became of a resource. The table has those that were sent to the console's inbox.
type Notice struct {
	bun.BaseModel `bun:"table:sluice.notice,alias:notice" json:"-"`

	// ID is the same on every attempt to send it.
	ID       string   `bun:"id,pk" json:"id"`
	Channel  string   `bun:"channel" json:"channel"`
	Occasion Occasion `bun:"occasion" json:"occasion"`
	Resource string   `bun:"resource" json:"resource"`
	RunID    string   `bun:"run_id,nullzero" json:"run_id,omitempty"`
	// Title is one line. It and Detail may hold any text of users', or of other servers'.
	Title  string `bun:"title" json:"title"`
	Detail string `bun:"detail" json:"detail,omitempty"`
	// Link is the console's page about it, where the console's address is known.
	Link    string    `bun:"-" json:"link,omitempty"`
	Created time.Time `bun:"create_datetime" json:"created_at"`
	Read    time.Time `bun:"read_datetime,nullzero" json:"read_at,omitzero"`
}
