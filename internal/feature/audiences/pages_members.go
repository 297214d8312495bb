package audiences

import (
	"encoding/json"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/feature/audiences/audience"
	"github.com/sluice/sluice/internal/shell/console"
)

// member is one whom a change would move. Only a member of a built-in dataset has more than its key.
type member struct {
	Key string
	dataset.Summary
}

// named describes some members of a run's audience, since nobody can judge a change by its keys.
func (p pages) named(v *console.Visit, report *runs.Report, keys []string) (members []member) {
	var spec audience.Spec
	if r, err := p.Resources.Get(v.Context, v.Actor, report.Resource); err == nil {
		_ = json.Unmarshal(r.Spec, &spec) // without its dataset, the keys are shown
	}
	builtin, _ := p.Datasets.Builtin(v.Context, v.DB, spec.Dataset) // likewise
	for _, key := range keys {
		m := member{Key: key}
		if builtin != nil {
			m.Summary, _ = builtin.Summary(v.Context, v.Actor, key) // the row may be gone
		}
		members = append(members, m)
	}
	return members
}
