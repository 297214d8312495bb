package console

import (
	"html/template"
	"slices"
	"strings"
	"sync"
)

// slotOf returns the template function that fills a slot. It renders every template named SLOT:NAME, in the order of their
// names. The result is empty if none of them has anything to show.
func slotOf(all *template.Template) func(slot string, data any) (template.HTML, error) {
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
		}
		return template.HTML(strings.TrimSpace(html.String())), nil //nolint:gosec // html/template has escaped it
	}
}
