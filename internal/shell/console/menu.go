package console

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/core/access"
)

// MenuGroup is a heading of the menu. Those of a lower Order come first.
type MenuGroup struct {
	Order int
	Title string
}

// The groups that several features share.
var (
	WorkMenu   = MenuGroup{10, "Work"}
	ActMenu    = MenuGroup{20, "Act"}
	DataMenu   = MenuGroup{30, "Data"}
	SystemMenu = MenuGroup{90, "System"}
)

// MenuEntry is a link in the menu.
type MenuEntry struct {
	Group MenuGroup
	// Order places it within its group.
	Order       int
	Path, Title string
	// Also lists the paths of other pages on which it is marked as the current entry.
	Also []string
	// Visible, if set, says who sees it. By default that is everybody but guest tenants.
	Visible func(access.Actor) bool
}

// menu is the entries of all sections, in order.
type menu []MenuEntry

func (m menu) sort() {
	slices.SortStableFunc(m, func(a, b MenuEntry) int { return cmp.Or(a.Group.Order-b.Group.Order, a.Order-b.Order) })
}

func (m menu) visibleTo(actor access.Actor) menu {
	return slices.DeleteFunc(slices.Clone(m), func(entry MenuEntry) bool {
		if entry.Visible == nil {
			return actor.Tenant.Guest()
		}
		return !entry.Visible(actor)
	})
}

// current returns the Path of the entry that a page is under, which is the one that matches most of its path.
func (m menu) current(path string) (found string) {
	longest := 0
	for _, entry := range m {
		for _, prefix := range append([]string{entry.Path}, entry.Also...) {
			if len(prefix) > longest && strings.HasPrefix(path+"/", prefix+"/") {
				found, longest = entry.Path, len(prefix)
			}
		}
	}
	return found
}
