package action

import (
	"github.com/sluice/sluice/internal/core/placeholder"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/tag"
)

// Trace is what a step writes. tagTable is where its dataset's tags are, if that is known.
func (c Catalogue) Trace(spec Spec, tagTable []resource.Place) (t resource.Trace) {
	switch configured, err := c.Configure(spec, nil); {
	case err != nil: // this binary lacks a user's action
	case configured.SQL != "":
		t.SQL = []resource.SQL{{Connection: configured.Connection, Text: configured.SQL}}
	case configured.Local && (configured.Target == "" || placeholder.In(string(spec.With))): // a tag that only a run knows
		t.Moves = []resource.Move{{To: tagTable}}
	case configured.Local:
		t.Moves = []resource.Move{{To: append(tagTable, resource.Named(tag.KindName, configured.Target))}}
	}
	return t
}
