// Package models holds the rows of the core's tables, and the task statuses. A feature's own are in its folder.
//
// It imports nothing of ours, and is not part of the promised API.
package models

import (
	"strconv"
	"time"

	"github.com/rs/xid"
)

// NewID returns an id for a new row. Ids sort by time, to the second, and hold only digits and lower-case letters.
func NewID() string { return xid.New().String() }

// TimeCursor is the cursor of a row in a list that is ordered by time and id.
func TimeCursor(t time.Time, id string) string {
	return strconv.FormatInt(t.UnixMicro(), 10) + "_" + id
}

// Cursor is where a list goes on from after this row.
func (r Run) Cursor() string        { return TimeCursor(r.Created, r.ID) }
func (t Task) Cursor() string       { return TimeCursor(t.Created, t.ID) }
func (n Notice) Cursor() string     { return TimeCursor(n.Created, n.ID) }
func (f Firing) Cursor() string     { return TimeCursor(f.Fired, "") }
func (r Resource) Cursor() string   { return r.Key }
func (e AuditEntry) Cursor() string { return strconv.FormatInt(e.ID, 10) }
