package access

import (
	"cmp"
	"regexp"
	"strings"
	"sync"

	"github.com/sluice/sluice/internal/platform/fault"
)

// Tenant is whose knowledge graph it is. All else in Sluice is the default tenant's, which "" stands for too.
type Tenant string

// DefaultTenant is that of the command line, and of a token that names none.
const DefaultTenant = "default"

var tenantName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]{0,62}$`) }) // which takes milliseconds

func (t Tenant) String() string { return cmp.Or(string(t), DefaultTenant) }

// Guest reports whether it is one of those that have a graph and nothing else.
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
