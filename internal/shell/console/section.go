package console

import (
	"html/template"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/overview"
)

// Section is what a feature adds to the console. Every field is optional.
type Section struct {
	// Files may hold templates/*.html, phrases.json, assets/* and starters.yaml, which has an example of each kind. Assets of
	// one name are concatenated, so assets/console.css and assets/console.js extend the frame's.
	//
	// A template named SLOT:NAME is rendered wherever a page of the frame has {{slot "SLOT" ...}} or firstSlot. That is how
	// a feature adds to the pages of runs, resources and the overview.
	Files  fs.FS
	Routes []Route
	Menu   []MenuEntry
	// Functions are for templates. One that reads the database takes the Visit of the template's View.
	Functions template.FuncMap
	// Tones colour the badges of statuses: good, warn, bad or busy.
	Tones map[string]string
	// Links give the page of a resource, by its kind in lower case. Where one returns "", the frame chooses the page.
	Links map[string]func(name string) string
	// Findings describe the feature's conditions on the overview.
	Findings map[overview.ConditionKind]func(*Visit, overview.Condition) Finding
}

// Route is a page, or the target of a form.
type Route struct {
	pattern string
	// role is the least that may ask. The operations check the role again; this check avoids reading a body for nothing.
	role      access.Role
	bodyBytes int64
	handle    func(*Visit) error

	forTenants, repeatable bool
}

// Get returns the route of a page.
func Get(path string, role access.Role, handle func(*Visit) error) Route {
	return Route{pattern: "GET " + path, role: role, handle: handle, repeatable: true}
}

// Post returns the route of a form of at most bodyBytes. A form that is submitted twice is handled once.
func Post(path string, role access.Role, bodyBytes int64, handle func(*Visit) error) Route {
	return Route{pattern: "POST " + path, role: role, bodyBytes: bodyBytes, handle: handle}
}

// ForTenants opens the route to guest tenants. Its operations must keep to the actor's tenant.
func (r Route) ForTenants() Route {
	r.forTenants = true
	return r
}

// Repeatable has every submission of a form handled, even a duplicate. It is for a form that only reads, or whose answer is a cookie,
// which is never stored.
func (r Route) Repeatable() Route {
	r.repeatable = true
	return r
}

// slotOf returns the template function that fills a slot. It renders every template named SLOT:NAME, in the order of their
// names. With onlyFirst it stops at the first that shows anything. The result is empty if none does.
func slotOf(all *template.Template, onlyFirst bool) func(slot string, data any) (template.HTML, error) {
	bySlot := sync.OnceValue(func() map[string][]string {
		names := map[string][]string{}
		for _, t := range all.Templates() {
			if slot, _, fills := strings.Cut(t.Name(), ":"); fills && !strings.Contains(t.Name(), "$") { // html/template's own copies have a $
				names[slot] = append(names[slot], t.Name())
				slices.Sort(names[slot])
			}
		}
		return names
	})
	return func(slot string, data any) (template.HTML, error) {
		var html strings.Builder
		for _, name := range bySlot()[slot] {
			if err := all.ExecuteTemplate(&html, name, data); err != nil {
				return "", err
			}
			if onlyFirst && strings.TrimSpace(html.String()) != "" {
				break
			}
		}
		return template.HTML(strings.TrimSpace(html.String())), nil //nolint:gosec // html/template has escaped it
	}
}
