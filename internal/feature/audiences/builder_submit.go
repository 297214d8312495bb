package audiences

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/feature/audiences/audience"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/shell/console"
)

func (b *builder) save(v *console.Visit, run bool) error {
	saved := b.document
	if top := saved.Spec.Rule; b.Wrapped && len(top.Rules) == 1 && top.Combinator == "and" && !top.Not {
		saved.Spec.Rule = top.Rules[0]
	}
	defaultZone, err := b.defaultZone(v)
	if err != nil {
		return err
	}
	schedule, lostZone := b.scheduleToSave(defaultZone)
	if saved.Spec.Schedule = schedule; lostZone != "" {
		b.Problems = append(b.Problems, v.Say(
			"An audience with no schedule and no window cannot keep the time zone %s. Clear the time zone, or pause the schedule instead.", lostZone))
	}
	if len(b.Problems) > 0 {
		return b.show(v, http.StatusUnprocessableEntity)
	}
	content, err := json.Marshal(saved)
	if err != nil {
		return err
	}
	ref := "audience/" + b.Name
	opened := resource.Opened{}
	if b.Version > 0 {
		opened = resource.Opened{Ref: ref, Version: b.Version}
	}
	changes, err := b.Resources.ApplyEdit(v.Context, v.Actor, opened, resource.File{Name: ref, Content: content})
	switch {
	case err != nil:
		return b.showRefusal(v, opened, err)
	case run:
		return v.RedirectToRun(b.Resources.Run(v.Context, v.Actor, ref, resource.RunOptions{}))
	case len(changes[0].Warnings) > 0:
		return b.showSavedAudience(v, b.Name, changes[0].Warnings)
	default:
		return v.RedirectOrFail(v.LinkTo(ref)+"?saved=1", nil)
	}
}

// showSavedAudience shows the saved audience with the save's warnings, which a redirect would lose.
func (p pages) showSavedAudience(v *console.Visit, name string, warnings []string) error {
	b, err := p.openBuilder(v, name)
	if err != nil {
		return err
	}
	b.Saved, b.Warnings = true, warnings
	return b.show(v, http.StatusOK)
}

func (b *builder) showRefusal(v *console.Visit, opened resource.Opened, refusal error) error {
	problems, listed := errors.AsType[resource.Problems](refusal)
	if !listed {
		b.Problems = []string{v.SaveErrorText(refusal, &opened)}
		b.Version = opened.Version
	}
	b.problems = map[string]string{}
	for _, p := range problems {
		b.Problems = append(b.Problems, strings.TrimPrefix(p.Field, "spec.")+": "+p.Message)
		if place, inRule := strings.CutPrefix(p.Field, "spec.rule"); inRule {
			b.problems[pathOf(place)] = p.Message
		}
	}
	if b.Wrapped && b.problems[topPath] != "" && len(b.Spec.Rule.Rules) == 1 {
		b.problems = map[string]string{topPath + ".0": b.problems[topPath]}
	}
	return b.show(v, fault.HTTPStatus(refusal))
}

// readBuilder returns the draft as the form has it now.
func (p pages) readBuilder(v *console.Visit) (*builder, error) {
	b := &builder{pages: p, language: v.Locale, form: v.Request.PostForm}
	if err := json.Unmarshal([]byte(b.form.Get("draft")), &b.draft); err != nil {
		return nil, fault.Usage.New("the form holds no draft: %w", err)
	}
	b.Kind = audience.KindName
	if b.Version == 0 {
		b.readText("name", &b.Name)
	}
	b.readText("folder", &b.Folder)
	b.readText("description", &b.Description)
	if chosen := b.form.Get("dataset"); chosen != "" && !strings.EqualFold(chosen, b.Spec.Dataset) {
		b.Spec.Dataset, b.Spec.Rule = chosen, rule.Node{}
		b.loadFields(v)
	} else {
		b.loadFields(v)
		b.readNode(&b.Spec.Rule, topPath, 1)
	}
	b.readSteps()
	b.readSchedule()
	b.readHold()
	return b, nil
}

// readText sets a text from its input, if the form has that input and the user changed it.
func (b *builder) readText(name string, into *string) (changed bool) {
	if changed = b.form.Has(name) && withoutLineBreaks(b.form.Get(name)) != withoutLineBreaks(*into); changed {
		*into = strings.TrimSpace(b.form.Get(name))
	}
	return changed
}

// withoutLineBreaks returns a text as an input shows it. A browser drops line breaks in an input, and rewrites them in a menu's value.
var withoutLineBreaks = strings.NewReplacer("\r", "", "\n", "").Replace

func (p pages) build(v *console.Visit) error {
	b, err := p.readBuilder(v)
	if err != nil {
		return err
	}
	switch verb, path, _ := strings.Cut(b.form.Get("do"), " "); verb {
	case "save", "save-and-run":
		return b.save(v, verb != "save")
	case "add-rule", "add-group", "remove":
		b.editTree(verb, path)
	case "add-step", "remove-step":
		b.editSteps(verb, path)
	}
	return b.show(v, http.StatusOK)
}
