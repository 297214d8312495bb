package audience

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/resource"
)

// verifyNames refuses a step whose body or statement names a value that no member would have. recorded is nil where
// the dataset's fields are not known.
func (s *Service) verifyNames(ctx context.Context, tx bun.IDB, spec *Spec, recorded []string, c *resource.Checker) error {
	for _, list := range spec.lists() {
		for i, step := range list.steps {
			resolved, err := s.resolve(ctx, tx, list.event, step)
			if err != nil {
				return err
			}
			configured, err := s.Actions.Configure(resolved.Spec, nil)
			if err != nil {
				continue // a destination of a user's action, which this binary lacks
			}
			var ext map[string]json.RawMessage
			if err := json.Unmarshal(resolved.Ext, &ext); err != nil {
				return err
			}
			place := fmt.Sprintf("%s[%d]", list.field, i)
			if step.Destination == "" { // a Destination verifies its own
				if err := configured.Verify(ctx, tx, c, place+"."); err != nil {
					return err
				}
			}
			for _, name := range configured.NamesIn("ext") {
				if ext[name] == nil {
					c.Problem(place+".ext", "%s names ext.%s: give the step ext: {%[2]s: VALUE}", resolved.Label, name)
				}
			}
			for _, name := range configured.NamesIn("record") {
				if recorded != nil && !slices.Contains(recorded, name) {
					c.Problem(place, "%s names record.%s, and a record has only %s", resolved.Label, name, strings.Join(recorded, ", "))
				}
			}
		}
	}
	return nil
}

// fillIn gives NULL for each field that the step names, and that the dataset got only after a record was frozen.
// That delivery would otherwise fail in every run.
func (c *courier) fillIn(items []*item) {
	named := slices.DeleteFunc(c.action.NamesIn("record"), func(name string) bool { return !slices.Contains(c.snapshot.Recorded, name) })
	for _, it := range items {
		var record map[string]json.RawMessage
		if len(named) == 0 || it.recordID == c.ID || json.Unmarshal(it.Record, &record) != nil {
			continue
		}
		for _, name := range named {
			if record[name] == nil {
				record[name] = json.RawMessage(`null`)
			}
		}
		it.Record, _ = json.Marshal(record) // it was JSON
	}
}
