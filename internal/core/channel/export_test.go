package channel

import (
	"maps"
	"net/url"
	"slices"
	"time"
)

// Types lists every spec.type, so that none escapes the conformance test.
func Types() []string { return slices.Sorted(maps.Keys(types)) }

// Message is what a robot of that type posts at a given time.
func Message(typeName, text, key string, now time.Time) (body []byte, query url.Values) {
	r, _ := types[typeName].(robot)
	m := r.message(text, key, now)
	return m.body, m.query
}
