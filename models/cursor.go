package models

import (
	"strconv"
	"time"
)

func cursor(t time.Time, id string) string { return strconv.FormatInt(t.UnixMicro(), 10) + "_" + id }

// Cursor is where a list goes on from after this row.
func (r Run) Cursor() string         { return cursor(r.Created, r.ID) }
func (t Task) Cursor() string        { return cursor(t.Created, t.ID) }
func (n Notice) Cursor() string      { return cursor(n.Created, n.ID) }
func (f Firing) Cursor() string      { return cursor(f.Fired, "") }
func (j Job) Cursor() string         { return cursor(j.Published, j.ID) }
func (c Company) Cursor() string     { return cursor(c.Published, c.ID) }
func (a Archive) Cursor() string     { return a.URI }
func (r RejectedRow) Cursor() string { return strconv.Itoa(r.Row) + "_" + r.URI }
func (r Resource) Cursor() string    { return r.Key }
func (e AuditEntry) Cursor() string  { return strconv.FormatInt(e.ID, 10) }
