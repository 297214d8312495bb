package audiences

import (
	"encoding/json"
	"net/url"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/work"
	"github.com/sluice/sluice/internal/feature/audiences/audience"
	"github.com/sluice/sluice/internal/feature/tables/browse"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/shell/console"
)

// member is one whom a change would move. Only a job or a company has more than its key.
type member struct{ Key, Name, Detail, Link string }

// named describes some members of a run's audience, since nobody can judge a change by its keys.
func (p pages) named(v *console.Visit, report *work.Report, keys []string) (members []member) {
	var spec audience.Spec
	if r, err := p.Resources.Get(v.Ctx, v.Actor, report.Resource); err == nil {
		_ = json.Unmarshal(r.Spec, &spec) // without its dataset, the keys are shown
	}
	for _, key := range keys {
		members = append(members, p.member(v, spec.Dataset, key))
	}
	return members
}

func (p pages) member(v *console.Visit, datasetName, key string) member {
	switch t := dataset.RecordType(datasetName); t {
	case record.Job:
		if job, err := browse.Jobs(v.DB).Get(v.Ctx, v.Actor, key); err == nil {
			return member{key, console.Text(job.Name), console.Text(job.CompanyName), "/jobs/" + url.PathEscape(key)}
		}
	case record.Company:
		if company, err := browse.Companies(v.DB).Get(v.Ctx, v.Actor, key); err == nil {
			return member{key, company.Name, console.Text(company.Industry), "/companies/" + url.PathEscape(key)}
		}
	}
	return member{Key: key}
}
