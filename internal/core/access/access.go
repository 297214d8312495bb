// Package access says who acts, what their role allows, and keeps the audit log.
package access

import (
	"cmp"
	"os"
	"os/user"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/sluice/sluice/internal/platform/fault"
)

// Role is a rank. Each role may do all that the lower ones may.
type Role int

// The roles.
const (
	Viewer   Role = iota + 1 // reads
	Operator                 // starts and cancels work
	Admin                    // writes what names a server, a secret, a table or SQL
)

func (r Role) String() string { return [...]string{"nobody", "viewer", "operator", "admin"}[r] }

// UnmarshalText takes a role's name.
func (r *Role) UnmarshalText(text []byte) error {
	for _, role := range []Role{Viewer, Operator, Admin} {
		if strings.EqualFold(string(text), role.String()) {
			*r = role
			return nil
		}
	}
	return fault.Usage.New("%q is not a role: choose viewer, operator or admin", text)
}

// Actor is who calls an operation.
type Actor struct {
	Name   string
	Role   Role
	Tenant Tenant
}

// Require refuses an actor below the given role, and one of a tenant other than the default.
func (a Actor) Require(role Role) error {
	if a.Tenant.Guest() {
		return fault.Forbidden.New("a token of the tenant %s opens only that tenant's knowledge graph", a.Tenant)
	}
	return a.RequireInTenant(role)
}

// RequireInTenant is Require for an operation that keeps to the rows of the actor's own tenant.
func (a Actor) RequireInTenant(role Role) error {
	if a.Role < role {
		return fault.Forbidden.New("this needs the %s role, and %s has the %s role", role, a.Name, a.Role)
	}
	return nil
}

// Tenant owns a knowledge graph. Everything else in Sluice belongs to the default tenant, which "" also means.
type Tenant string

// DefaultTenant is the tenant of the command line, and of a token that names none.
const DefaultTenant = "default"

var tenantName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]{0,62}$`) }) // which takes milliseconds

func (t Tenant) String() string { return cmp.Or(string(t), DefaultTenant) }

// Guest reports whether it is not the default tenant, and so has only a knowledge graph.
func (t Tenant) Guest() bool { return t.String() != DefaultTenant }

// UnmarshalText takes a name in any letter case.
func (t *Tenant) UnmarshalText(text []byte) error {
	name := strings.ToLower(strings.TrimSpace(string(text)))
	if !tenantName().MatchString(name) {
		return fault.Usage.New("%q is not a tenant's name: use up to 63 letters, digits, _, . and -", text)
	}
	*t = Tenant(name)
	return nil
}

// Login is the name of the user who runs this process.
func Login() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return strconv.Itoa(os.Getuid()) // a container may run as a user without a name
}
