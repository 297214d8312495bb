package audiences

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/sluice/sluice/internal/core/resource"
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

// showSavedAudience shows what a save could not check, which a redirect would lose.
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
