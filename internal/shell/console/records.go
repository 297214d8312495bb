package console

import (
	"context"
	"strings"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/tables/browse"
	"github.com/sluice/sluice/internal/feature/tables/merge"
)

func (v *visit) search() browse.Filter {
	return browse.Filter{Search: v.form("search"), Tag: v.form("tag"), Request: v.page()}
}

func jobsPage(v *visit) error {
	jobs, err := v.Jobs.List(v.ctx, v.actor, v.search())
	return showList(v, "jobs", "Jobs", jobs, err)
}

func companiesPage(v *visit) error {
	companies, err := v.Companies.List(v.ctx, v.actor, v.search())
	return showList(v, "companies", "Companies", companies, err)
}

func jobPage(v *visit) error {
	job, err := v.Jobs.Get(v.ctx, v.actor, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	return v.showRecord(v.Jobs.Explain, job.ID, text(job.Name), job.Tags)
}

func companyPage(v *visit) error {
	company, err := v.Companies.Get(v.ctx, v.actor, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	return v.showRecord(v.Companies.Explain, company.ID, company.Name, company.Tags)
}

// detail is the page of one record.
type detail struct {
	*merge.Explanation
	Name string
	// Held are its tags, and Own is the list of them that the reader gave.
	Held []string
	Own  string
}

func (v *visit) showRecord(explain func(context.Context, access.Actor, string) (*merge.Explanation, error), id, name string, tags []string) error {
	e, err := explain(v.ctx, v.actor, id)
	if err != nil {
		return err
	}
	d := detail{Explanation: e, Name: name, Held: tags}
	for _, list := range e.Tags {
		if list.Counts && list.Contributor == v.actor.Name {
			d.Own = strings.Join(list.Tags, ", ")
		}
	}
	return v.show("record", name, d)
}
