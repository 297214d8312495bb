package plan

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/limit"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/source"
	"github.com/sluice/sluice/internal/platform/cells"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/secret"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/internal/platform/zone"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

// Spec is the spec of a Plan.
type Spec struct {
	Source string        `json:"source"`
	As     source.Origin `json:"as,omitempty"`
	Token  secret.Ref    `json:"token,omitempty"`
	Types  []string      `json:"types,omitempty"`
	// Catalog is the path of a file in the source that lists other repositories, in place of Types.
	Catalog  string            `json:"catalog,omitempty"`
	History  timing.Duration   `json:"history,omitempty"`
	Files    map[string]Files  `json:"files,omitempty"`
	Timezone zone.Name         `json:"timezone,omitempty"`
	Read     cells.ReadOptions `json:"read,omitzero"`
	PageSize *int              `json:"pageSize,omitempty"`
	Limit    string            `json:"limit,omitempty"`
	// Parent is the catalogue plan that keeps this one, and that sets Disabled once it no longer lists it.
	Parent   string `json:"parent,omitempty"`
	Disabled bool   `json:"disabled,omitempty"`
	resource.Runnable
}

// Files says how the files of one type differ from the rest.
type Files struct {
	// Name is the files' name before .zip, if that is not the type's name.
	Name    string          `json:"name,omitempty"`
	History timing.Duration `json:"history,omitempty"`
}

const kindName = "Plan"

// Kind returns the resource kind Plan.
func Kind() resource.AnyKind {
	return resource.Kind[Spec]{
		Name: kindName, Writer: access.Admin, Takes: resource.Days | resource.DryRun, Check: check, Saved: writeMirror, Deleted: disableMirror, Start: start,
		Trace: trace,
	}
}

func trace(_ *models.Resource, spec *Spec) resource.Trace {
	origin, _ := spec.origin() // it has been checked
	move := resource.Move{From: []resource.Place{resource.Named(resource.RepositoryPlace, string(origin))}}
	if spec.Parent != "" {
		move.From = append(move.From, resource.Named(kindName, spec.Parent))
	}
	for _, t := range record.Types() {
		if spec.Catalog == "" && !spec.Disabled && (spec.Types == nil || slices.Contains(spec.Types, t.Name)) {
			move.To = append(move.To, resource.Table("", t.SourceTable()), resource.Table("", t.Name))
		}
	}
	return resource.Trace{Moves: []resource.Move{move}}
}

func check(spec *Spec, c *resource.Checker) {
	if err := spec.locate(c.Dir); err != nil {
		c.Problem("source", "%s", err)
	}
	for i, name := range spec.Types {
		if t, err := record.Named(name); err != nil {
			c.Problem(fmt.Sprintf("types[%d]", i), "%s", err)
		} else {
			spec.Types[i] = t.Name
		}
	}
	if spec.Types != nil && len(spec.Types) == 0 {
		c.Problem("types", "an empty list would sync nothing: leave it out to sync every type")
	}
	if spec.PageSize != nil && (*spec.PageSize < 1 || *spec.PageSize > archive.MaxPageSize) {
		c.Problem("pageSize", "it must be from 1 to %d", archive.MaxPageSize)
	}
	if err := spec.Read.Check(); err != nil {
		c.Problem("read", "%s", err)
	}
	if spec.Limit != "" {
		c.Refers("limit", limit.KindName, spec.Limit)
	}
	if spec.Disabled && spec.Schedule != nil {
		c.Problem("disabled", "a disabled plan has no schedule")
	}
	checkFiles(spec, c)
}

func checkFiles(spec *Spec, c *resource.Checker) {
	switch {
	case spec.Catalog == "":
	case spec.Types != nil || spec.Files != nil:
		c.Problem("catalog", "the catalogue says which types each repository has: leave types and files out")
	case !fs.ValidPath(path.Clean(spec.Catalog)):
		c.Problem("catalog", "it is a path inside the source, such as metadata.json")
	default:
		spec.Catalog = path.Clean(spec.Catalog)
	}
	from := spec.source()
	for _, name := range slices.Sorted(maps.Keys(spec.Files)) {
		stem := cmp.Or(spec.Files[name].Name, name)
		if t, err := record.Named(name); err != nil || t.Name != name {
			c.Problem("files."+name, "choose job, company, job_tag or company_tag")
		} else if !validSegment().MatchString(stem) || from.TypeOf("2025/03-01/"+stem+".zip") != t {
			c.Problem("files."+name+".name", "it must be of letters, digits, '-', '_' and '.', not end in _NUMBER, and be no other type's")
		}
	}
}

func (s *Spec) source() source.Spec {
	from := source.Spec{Location: s.Source, Token: s.Token, Limit: s.Limit, Stems: map[string]string{}}
	for name, files := range s.Files {
		if files.Name != "" {
			from.Stems[name] = files.Name
		}
	}
	return from
}

// locate resolves a folder's path and origin when the plan is applied, since both depend on who applies it, and where.
func (s *Spec) locate(dir string) (err error) {
	if s.Source, err = source.Locate(s.Source, dir); err != nil {
		return err
	}
	origin, err := s.origin()
	if !source.IsRemote(s.Source) {
		s.As = origin
	}
	return err
}

func (s *Spec) origin() (source.Origin, error) {
	if s.As != "" {
		return s.As, nil
	}
	return source.OriginOf(s.Source)
}

func start(_ context.Context, _ *engine.Tx, plan *models.Resource, spec *Spec, options resource.RunOptions) (engine.RunRequest, error) {
	origin, err := spec.origin()
	if err != nil {
		return engine.RunRequest{}, err
	}
	switch {
	case spec.Disabled:
		return engine.RunRequest{}, fault.Conflict.New("%s is disabled, since no catalogue lists it or its spec says so", plan.Ref())
	case spec.Catalog != "" && (options.From != "" || options.To != "" || options.Force):
		return engine.RunRequest{}, fault.Usage.New("--from, --to and --force are for the plans that a catalogue keeps, not for its own")
	case spec.Catalog != "":
		request := CatalogueTask.Request(Catalogue{plan.Name, plan.Folder, *spec, options.DryRun}, worker.WithSummary(spec.Catalog))
		return engine.RunRequest{PlanID: plan.ID, Lane: "catalogue " + plan.ID, Tasks: []worker.Request{request}}, nil
	}
	args := Args{
		Source: spec.source(),
		Origin: origin, Types: spec.Types, From: options.From, To: options.To, Force: options.Force, DryRun: options.DryRun,
		KeepRetracted: options.Force && !options.ByAdmin,
		Options: archive.Options{
			Timezone: cmp.Or(spec.Timezone, zone.Archives), PageSize: archive.DefaultPageSize, MaxRejected: options.Policy.Rejectable(),
			ReadOptions: spec.Read,
		},
	}
	if spec.PageSize != nil {
		args.PageSize = *spec.PageSize
	}
	if args.From == "" {
		if err := args.limitToHistory(spec, options.Fired); err != nil {
			return engine.RunRequest{}, err
		}
	}
	request := args.runRequest()
	request.PlanID = plan.ID
	return request, args.checkDays()
}

// limitToHistory sets the first day to sync from the plan's history, counted back from the time of the firing.
func (a *Args) limitToHistory(spec *Spec, fired time.Time) error {
	location, err := a.Timezone.Load()
	if err != nil {
		return err
	}
	begins := func(history timing.Duration) timing.Date {
		return timing.Date(fired.Add(-history.Value()).In(location).Format(time.DateOnly))
	}
	a.FromByType = map[string]timing.Date{}
	for name, files := range spec.Files {
		if files.History != "" {
			a.FromByType[name] = begins(files.History)
		}
	}
	if spec.History == "" {
		return nil
	}
	if a.From = begins(spec.History); a.To != "" && a.From > a.To {
		return fault.Usage.New("the plan's history of %s begins on %s, after the last day asked for: give --from too", spec.History, a.From)
	}
	return nil
}
