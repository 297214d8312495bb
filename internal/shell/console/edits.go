package console

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/feature/tables/edit"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/fault"
)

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
	// Was stands for the value that the page first showed. Only what differs from it is saved, so that the form neither
	// undoes another's edit nor stores what a browser made of a value.
	Was   string
	IsKey bool
}

// Tall reports whether it needs more than one line.
func (f recordField) Tall() bool {
	return slices.Contains([]string{"description", "desc", "scope"}, f.Name) || strings.Contains(f.Value, "\n")
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func sectionOf(t *record.Type) string {
	return map[*record.Type]string{record.Job: "jobs", record.Company: "companies"}[t]
}

func pageOf(t *record.Type, id string) string { return "/" + sectionOf(t) + "/" + url.PathEscape(id) }

func (v *visit) recordForm(t *record.Type) (f *recordForm, err error) {
	f = &recordForm{Section: sectionOf(t), ID: v.r.PathValue("id")}
	for i, column := range edit.Columns(t) {
		f.Fields = append(f.Fields, recordField{Column: column, IsKey: i == 0})
	}
	f.Zone, err = v.Edits.Location(v.ctx)
	return f, err
}

func (v *visit) formTitle(t *record.Type, f *recordForm) string {
	switch {
	case f.ID != "":
		return v.pages.say("Edit")
	case t == record.Job:
		return v.pages.say("New job")
	}
	return v.pages.say("New company")
}

func editPage(t *record.Type) func(*visit) error {
	return func(v *visit) error {
		f, err := v.recordForm(t)
		var values edit.Values
		if err == nil && f.ID != "" {
			values, err = v.Edits.Current(v.ctx, v.actor, t, f.ID)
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
		return v.show("edit-record", v.formTitle(t, f), f)
	}
}

func saveRecord(t *record.Type) func(*visit) error {
	return func(v *visit) error {
		f, err := v.recordForm(t)
		if err != nil {
			return err
		}
		changed, id := edit.Values{}, f.ID
		for i := range f.Fields {
			field := &f.Fields[i]
			field.Value, field.Was = lineEnds.Replace(v.form(field.Name)), v.form("was."+field.Name)
			if v.r.Form.Has(field.Name) && record.Hash(field.Value) != field.Was {
				changed[field.Name] = field.Value
			}
		}
		switch {
		case id == "":
			id, err = v.Edits.Add(v.ctx, v.actor, t, changed)
		case len(changed) > 0:
			err = v.Edits.Change(v.ctx, v.actor, t, id, changed)
		default:
			_, err = v.Edits.Current(v.ctx, v.actor, t, id)
		}
		if kind := fault.KindOf(err); kind == fault.Invalid || kind == fault.Conflict {
			f.Problems = []string{err.Error()}
			return v.showAs(fault.HTTPStatus(err), "edit-record", v.formTitle(t, f), f)
		}
		return v.then(pageOf(t, id)+"?saved=1", err)
	}
}

func saveTags(t *record.Type) func(*visit) error {
	return func(v *visit) error {
		id := v.r.PathValue("id")
		return v.then(pageOf(t, id)+"?saved=1", v.Edits.Tag(v.ctx, v.actor, t, id, strings.Split(v.form("tags"), ",")))
	}
}
