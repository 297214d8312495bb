package tables

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/tables/browse"
	"github.com/sluice/sluice/internal/feature/tables/edit"
	"github.com/sluice/sluice/internal/feature/tables/merge"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/shell/console"
)

func searchFilter(v *console.Visit) browse.Filter {
	return browse.Filter{Search: v.Form("search"), Tag: v.Form("tag"), Request: v.Paging()}
}

func (p pages) jobsPage(v *console.Visit) error {
	jobs, err := p.Jobs.List(v.Context, v.Actor, searchFilter(v))
	return console.ShowList(v, "jobs", "Jobs", jobs, err)
}

func (p pages) companiesPage(v *console.Visit) error {
	companies, err := p.Companies.List(v.Context, v.Actor, searchFilter(v))
	return console.ShowList(v, "companies", "Companies", companies, err)
}

func (p pages) jobPage(v *console.Visit) error {
	job, err := p.Jobs.Get(v.Context, v.Actor, v.Request.PathValue("id"))
	if err != nil {
		return err
	}
	return showRecord(v, record.Job, p.Jobs.Explain, job.ID, console.ValueText(job.Name), job.Tags)
}

func (p pages) companyPage(v *console.Visit) error {
	company, err := p.Companies.Get(v.Context, v.Actor, v.Request.PathValue("id"))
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
	e, err := explain(v.Context, v.Actor, id)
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

// recordForm is the page that adds a record or, where it has an ID, changes one.
type recordForm struct {
	Section, ID        string
	Zone               *time.Location
	Fields             []recordField
	Problems, Warnings []string
}

type recordField struct {
	record.Column
	Value string
	// Was is the hash of the value that the page first showed. Only changed values are saved, so the form neither undoes someone
	// else's edit nor stores a value that the browser has altered.
	Was   string
	IsKey bool
}

// Tall reports whether the field needs a text area.
func (f recordField) Tall() bool {
	return slices.Contains([]string{"description", "desc", "scope"}, f.Name) || strings.Contains(f.Value, "\n")
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func sectionOf(t *record.Type) string {
	return map[*record.Type]string{record.Job: "jobs", record.Company: "companies"}[t]
}

func pageOf(t *record.Type, id string) string { return "/" + sectionOf(t) + "/" + url.PathEscape(id) }

func (p pages) recordForm(v *console.Visit, t *record.Type) (f *recordForm, err error) {
	f = &recordForm{Section: sectionOf(t), ID: v.Request.PathValue("id")}
	for i, column := range edit.Columns(t) {
		f.Fields = append(f.Fields, recordField{Column: column, IsKey: i == 0})
	}
	f.Zone, err = p.Edits.Location(v.Context)
	return f, err
}

func formTitle(v *console.Visit, t *record.Type, f *recordForm) string {
	switch {
	case f.ID != "":
		return v.Say("Edit")
	case t == record.Job:
		return v.Say("New job")
	}
	return v.Say("New company")
}

func (p pages) editPage(t *record.Type) func(*console.Visit) error {
	return func(v *console.Visit) error {
		f, err := p.recordForm(v, t)
		var values edit.Values
		if err == nil && f.ID != "" {
			values, err = p.Edits.Current(v.Context, v.Actor, t, f.ID)
		}
		if err != nil {
			return err
		}
		for i := range f.Fields {
			field := &f.Fields[i]
			field.Value = lineEnds.Replace(values[field.Name])
			if moment, err := time.Parse(time.RFC3339, field.Value); err == nil && field.IsTime() {
				field.Value = moment.In(f.Zone).Format(time.DateTime)
			}
			field.Was = record.Hash(field.Value)
		}
		return v.Show("edit-record", formTitle(v, t, f), f)
	}
}

func (p pages) saveRecord(t *record.Type) func(*console.Visit) error {
	return func(v *console.Visit) error {
		f, err := p.recordForm(v, t)
		if err != nil {
			return err
		}
		changed, id := edit.Values{}, f.ID
		for i := range f.Fields {
			field := &f.Fields[i]
			field.Value, field.Was = lineEnds.Replace(v.Form(field.Name)), v.Form("was."+field.Name)
			if v.Request.Form.Has(field.Name) && record.Hash(field.Value) != field.Was {
				changed[field.Name] = field.Value
			}
		}
		switch {
		case id == "":
			id, err = p.Edits.Add(v.Context, v.Actor, t, changed)
		case len(changed) > 0:
			err = p.Edits.Change(v.Context, v.Actor, t, id, changed)
		default:
			_, err = p.Edits.Current(v.Context, v.Actor, t, id)
		}
		if kind := fault.KindOf(err); kind == fault.Invalid || kind == fault.Conflict {
			f.Problems = []string{err.Error()}
			return v.ShowWithStatus(fault.HTTPStatus(err), "edit-record", formTitle(v, t, f), f)
		}
		return v.RedirectOrFail(pageOf(t, id)+"?saved=1", err)
	}
}

func (p pages) saveTags(t *record.Type) func(*console.Visit) error {
	return func(v *console.Visit) error {
		id := v.Request.PathValue("id")
		return v.RedirectOrFail(pageOf(t, id)+"?saved=1", p.Edits.Tag(v.Context, v.Actor, t, id, strings.Split(v.Form("tags"), ",")))
	}
}
