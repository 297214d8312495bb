package plan

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

// CatalogueTask is the type of a catalogue plan's only task.
const CatalogueTask = worker.Type[Catalogue](handlers.MetadataDownload)

// Catalogue is the arguments of a CatalogueTask: the catalogue plan, as it was when its run started.
type Catalogue struct {
	Name   string `json:"name"`
	Folder string `json:"folder,omitempty"`
	Spec   Spec   `json:"spec"`
	DryRun bool   `json:"dry_run,omitempty"`
}

// childPlan is the document of a plan that a catalogue maintains.
type childPlan struct {
	Kind        string `json:"kind"`
	Name        string `json:"name"`
	Folder      string `json:"folder"`
	Description string `json:"description"`
	Spec        Spec   `json:"spec"`
}

// catalogueSync is the state of one run of a catalogue plan.
type catalogueSync struct {
	Catalogue
	plans    map[string]childPlan // all that there are, by their names in lower case
	kept     map[string]bool
	problems []string
	unknown  []string // for each repository, the types that were left out
	counters models.Counters
}

// SyncCatalogue applies a plan for each repository that a catalogue lists, and disables the plans of those that it has dropped.
// Applying is idempotent, so each plan is applied by itself, and an invalid one stops no other.
func (s *Service) SyncCatalogue(ctx context.Context, task worker.Task, catalogue Catalogue) error {
	entries, err := s.readCatalogue(ctx, &catalogue.Spec)
	if err != nil {
		return err
	}
	f := &catalogueSync{Catalogue: catalogue, kept: map[string]bool{}, counters: models.Counters{"repositories": int64(len(entries))}}
	actor := access.Actor{Name: "plan/" + catalogue.Name, Role: access.Admin}
	if f.plans, err = s.allPlans(ctx, actor); err != nil {
		return err
	}
	for _, c := range append(f.wanted(entries), f.unlisted()...) {
		change, err := s.applyChild(ctx, actor, c, catalogue.DryRun)
		if fault.KindOf(err) == fault.Invalid {
			f.problems = append(f.problems, fmt.Sprintf("plan/%s was left as it was: %s", c.Name, inOneLine(err)))
			continue
		} else if err != nil {
			return err
		}
		if f.counters["plans_"+change]++; change != string(resource.Unchanged) {
			task.Log().InfoContext(ctx, fmt.Sprintf("plan/%s: %s", c.Name, change))
		}
	}
	return task.Finish(ctx, func(ctx context.Context, tx worker.Tx) error {
		for name, n := range f.counters {
			tx.Count(name, n)
		}
		all := slices.Concat(f.problems, f.unknown)
		for _, problem := range all {
			task.Log().WarnContext(ctx, problem)
		}
		// The user cannot fix an unknown type, so that makes the run partial only when the catalogue has changed.
		if len(f.problems) > 0 || len(f.unknown) > 0 && f.counters["plans_unchanged"] < int64(len(f.kept)) {
			tx.Partial(strings.Join(all, "; "))
		}
		return nil
	})
}

// inOneLine joins a document's problems without their line numbers, since the user never sees the generated document.
func inOneLine(err error) string {
	problems, ok := errors.AsType[resource.Problems](err)
	if !ok {
		return err.Error()
	}
	var causes []string
	for _, problem := range problems {
		causes = append(causes, strings.TrimPrefix(problem.Field+": "+problem.Message, ": "))
	}
	return strings.Join(causes, "; ")
}

func (s *Service) allPlans(ctx context.Context, actor access.Actor) (map[string]childPlan, error) {
	all, err := s.Resources.List(ctx, actor, resource.Filter{Kind: kindName})
	plans := map[string]childPlan{}
	for _, plan := range all {
		c := childPlan{Kind: kindName, Name: plan.Name, Folder: plan.Folder, Description: plan.Description}
		if err := json.Unmarshal(plan.Spec, &c.Spec); err != nil {
			return nil, err
		}
		plans[strings.ToLower(plan.Name)] = c
	}
	return plans, err
}

func (f *catalogueSync) owns(c childPlan) bool { return strings.EqualFold(c.Spec.Parent, f.Name) }

// wanted returns the plans that the entries call for, and notes why any entry has none.
func (f *catalogueSync) wanted(entries []catalogueEntry) (children []childPlan) {
	for _, entry := range entries {
		spec, unknown, err := entry.childSpec(f.Name, f.Spec)
		name := childName(f.Name, entry)
		other, taken := f.plans[strings.ToLower(name)]
		if len(unknown) > 0 {
			f.counters["unknown_types"] += int64(len(unknown))
			f.unknown = append(f.unknown, fmt.Sprintf("%s: these types are not known, and were left out: %s", entry.label(), strings.Join(unknown, ", ")))
		}
		switch {
		case err != nil:
			f.problems = append(f.problems, fmt.Sprintf("%s was left out: %s", entry.label(), err))
		case f.kept[strings.ToLower(name)]:
			f.problems = append(f.problems, entry.label()+" is listed twice, and the first was kept")
		case taken && !f.owns(other):
			f.problems = append(f.problems, fmt.Sprintf("%s was left out: there is a plan/%s that is not this catalogue's", entry.label(), name))
		case len(spec.Types) > 0:
			f.kept[strings.ToLower(name)] = true
			children = append(children, childPlan{kindName, name, f.Folder, entry.Name, spec})
		case len(unknown) == 0:
			f.unknown = append(f.unknown, entry.label()+" has no plan, since its config.taskTypeList is empty")
		}
	}
	return children
}

// childName is PARENT.USER.REPO, with a hash in place of its end where that is too long for a name.
func childName(parent string, entry catalogueEntry) string {
	const longest, hashed = 100, 8
	name := []rune(parent + "." + entry.Username + "." + entry.Reponame)
	if len(name) > longest {
		return string(name[:longest-hashed]) + record.Hash(strings.ToLower(string(name)))[:hashed]
	}
	return string(name)
}

// unlisted returns, as disabled, the catalogue's plans whose repositories it has dropped.
func (f *catalogueSync) unlisted() (children []childPlan) {
	for key, c := range f.plans {
		if f.owns(c) && !f.kept[key] && !c.Spec.Disabled {
			c.Spec.Disabled, c.Spec.Schedule = true, nil
			children = append(children, c)
		}
	}
	return children
}

func (s *Service) applyChild(ctx context.Context, actor access.Actor, c childPlan, dryRun bool) (change string, err error) {
	switch {
	case dryRun && c.Spec.Disabled:
		return "to_disable", nil
	case dryRun:
		return "to_keep", nil
	}
	content, err := json.Marshal(c)
	if err != nil {
		return "", err
	}
	changed, err := s.Resources.Apply(ctx, actor, resource.File{Name: "plan/" + c.Name, Content: content, FromStore: true})
	switch {
	case err != nil:
		return "", err
	case c.Spec.Disabled:
		return "disabled", nil
	}
	return string(changed[0].Change), nil
}
