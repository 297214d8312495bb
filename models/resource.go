package models

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/uptrace/bun"
)

// Resource is the current version of something that a user configured.
type Resource struct {
	bun.BaseModel `bun:"table:sluice.resource,alias:resource" json:"-"`

	ID          string          `bun:"id,pk" json:"-"`
	Key         string          `bun:"key" json:"-"`
	Kind        string          `bun:"kind" json:"kind"`
	Name        string          `bun:"name" json:"name"`
	Folder      string          `bun:"folder" json:"folder,omitempty"`
	Description string          `bun:"description" json:"description,omitempty"`
	Spec        json.RawMessage `bun:"spec,type:jsonb" json:"spec"`
	Refs        []string        `bun:"refs,array" json:"-"`
	Starts      []string        `bun:"starts,array" json:"-"`
	Follows     []string        `bun:"follows,array" json:"-"`
	Version     int             `bun:"version" json:"version"`
	Created     time.Time       `bun:"create_datetime,nullzero" json:"created_at"`
	Updated     time.Time       `bun:"update_datetime,nullzero" json:"updated_at"`
	Deleted     time.Time       `bun:"delete_datetime,nullzero" json:"deleted_at,omitzero"`

	// PrunedFrom and PrunedTo are the first and the last fire time of its runs that have been pruned.
	PrunedFrom time.Time `bun:"pruned_from,nullzero" json:"-"`
	PrunedTo   time.Time `bun:"pruned_to,nullzero" json:"-"`
}

// Ref is how users refer to the resource: kind/name.
func (r *Resource) Ref() string { return strings.ToLower(r.Kind) + "/" + r.Name }

// ResourceVersion is a resource as one apply left it.
type ResourceVersion struct {
	bun.BaseModel `bun:"table:sluice.resource_version" json:"-"`

	ResourceID  string          `bun:"resource_id,pk" json:"-"`
	Version     int             `bun:"version,pk" json:"version"`
	Folder      string          `bun:"folder" json:"folder,omitempty"`
	Description string          `bun:"description" json:"description,omitempty"`
	Spec        json.RawMessage `bun:"spec,type:jsonb" json:"spec"`
	Actor       string          `bun:"actor" json:"actor"`
	Created     time.Time       `bun:"create_datetime,nullzero" json:"created_at"`
}

// AuditEntry says who did what.
type AuditEntry struct {
	bun.BaseModel `bun:"table:sluice.audit_log,alias:entry" json:"-"`

	ID      int64     `bun:"id,pk,autoincrement" json:"id"`
	Tenant  string    `bun:"tenant" json:"tenant"`
	Actor   string    `bun:"actor" json:"actor"`
	Action  string    `bun:"action" json:"action"`
	Target  string    `bun:"target" json:"target"`
	Detail  string    `bun:"detail,nullzero" json:"detail,omitempty"`
	Created time.Time `bun:"create_datetime,nullzero" json:"created_at"`
	// Count is set on a total, which stands for so many entries of one day in UTC. Created is then the time of the first.
	Count int64 `bun:"count,nullzero" json:"count,omitempty"`
}
