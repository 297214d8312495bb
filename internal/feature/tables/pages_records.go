package tables

import (
	"context"
	"strings"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/tables/browse"
	"github.com/sluice/sluice/internal/feature/tables/merge"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/shell/console"
)

func searchFilter(v *console.Visit) browse.Filter {
	return browse.Filter{Search: v.Form("search"), Tag: v.Form("tag"), Request: v.Paging()}
}

func (p pages) jobsPage(v *console.Visit) error {
	jobs, err := p.Jobs.List(v.Ctx, v.Actor, searchFilter(v))
	return console.ShowList(v, "jobs", "Jobs", jobs, err)
}

func (p pages) companiesPage(v *console.Visit) error {
	companies, err := p.Companies.List(v.Ctx, v.Actor, searchFilter(v))
	return console.ShowList(v, "companies", "Companies", companies, err)
}

func (p pages) jobPage(v *console.Visit) error {
	job, err := p.Jobs.Get(v.Ctx, v.Actor, v.Request.PathValue("id"))
	if err != nil {
		return err
	}
	return showRecord(v, record.Job, p.Jobs.Explain, job.ID, console.Text(job.Name), job.Tags)
}

func (p pages) companyPage(v *console.Visit) error {
	company, err := p.Companies.Get(v.Ctx, v.Actor, v.Request.PathValue("id"))
	if err != nil {
		return err
	}
	return showRecord(v, record.Company, p.Companies.Explain, company.ID, company.Name, company.Tags)
}

// recordPage is the page of one record.
type recordPage struct {
	*merge.Explanation
	Section, Name string
	// Held are the record's tags from all contributors. Own is the list that the signed-in user gave.
	Held []string
	Own  string
}

type explainer func(ctx context.Context, actor access.Actor, id string) (*merge.Explanation, error)

func showRecord(v *console.Visit, t *record.Type, explain explainer, id, name string, tags []string) error {
	e, err := explain(v.Ctx, v.Actor, id)
	if err != nil {
		return err
	}
	d := recordPage{Explanation: e, Section: sectionOf(t), Name: name, Held: tags}
	for _, list := range e.Tags {
		if list.Counts && list.Contributor == v.Actor.Name {
			d.Own = strings.Join(list.Tags, ", ")
		}
	}
	return v.Show("record", name, d)
}
