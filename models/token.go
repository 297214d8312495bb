package models

import (
	"time"

	"github.com/uptrace/bun"
)

// TokenKind says how a token is presented.
type TokenKind string

// The kinds of token.
const (
	Bearer  TokenKind = "bearer"  // in a header, or pasted into the console's sign-in
	Link    TokenKind = "link"    // in a sign-in link, which works once
	Session TokenKind = "session" // in the console's cookie
)

// Token is the right to act as a user, in a role.
type Token struct {
	bun.BaseModel `bun:"table:sluice.token" json:"-"`

	ID       string    `bun:"id,pk" json:"id"`
	Hash     string    `bun:"hash" json:"-"`
	Kind     TokenKind `bun:"kind" json:"kind"`
	ParentID string    `bun:"parent_id,nullzero" json:"-"`
	User     string    `bun:"user" json:"user"`
	Role     string    `bun:"role" json:"role"`
	Tenant   string    `bun:"tenant" json:"tenant"`
	Created  time.Time `bun:"create_datetime,nullzero" json:"created_at"`
	Expires  time.Time `bun:"expire_datetime,nullzero" json:"expires_at,omitzero"`
	Revoked  time.Time `bun:"revoke_datetime,nullzero" json:"revoked_at,omitzero"`
}
