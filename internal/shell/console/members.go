package console

import (
	"encoding/json"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/work"
	"github.com/sluice/sluice/internal/feature/audiences/audience"
	"github.com/sluice/sluice/internal/feature/tables/record"
)

// member is one whom a change would move. Only a job or a company has more than its key.
type member struct{ Key, Name, Detail, Link string }

// sampleOf names the first to enter and to leave, since nobody can judge a change by its keys.
func (v *visit) sampleOf(report *work.Report) (entering, leaving []member) {
	if report.Selection == nil || report.Selection.HoldReason == "" && !report.DryRun {
		return nil, nil
	}
	var spec audience.Spec
	if r, err := v.Resources.Get(v.ctx, v.actor, report.Resource); err == nil {
		_ = json.Unmarshal(r.Spec, &spec) // without its dataset, the keys are shown
	}
	named := func(keys []string) (members []member) {
		for _, key := range keys {
			members = append(members, v.member(spec.Dataset, key))
		}
		return members
	}
	return named(report.Selection.Sample.Entered), named(report.Selection.Sample.Left)
}

func (v *visit) member(datasetName, key string) member {
	switch t := dataset.RecordType(datasetName); t {
	case record.Job:
		if job, err := v.Jobs.Get(v.ctx, v.actor, key); err == nil {
			return member{key, text(job.Name), text(job.CompanyName), pageOf(t, key)}
		}
	case record.Company:
		if company, err := v.Companies.Get(v.ctx, v.actor, key); err == nil {
			return member{key, company.Name, text(company.Industry), pageOf(t, key)}
		}
	}
	return member{Key: key}
}
