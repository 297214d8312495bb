// Package models holds the rows of the core's tables, and the task statuses. A feature's own are in its folder.
//
// It imports nothing of ours, and is not part of the promised API.
package models

import "github.com/rs/xid"

// NewID returns an id for a new row. Ids sort by time, to the second, and hold only digits and lower-case letters.
func NewID() string { return xid.New().String() }
