package console

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/work"
	"github.com/sluice/sluice/internal/feature/flows/flow"
	"github.com/sluice/sluice/internal/feature/scripts/script"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/models"
)

//go:embed starters.yaml
var starters string

// listed is a resource, and how it last ran.
type listed struct {
	*models.Resource
	Runnable bool
	Last     *listedRun
}

func (v *visit) listResources(filter resource.Filter) (list[listed], error) {
	filter.Request = v.page()
	resources, err := v.Resources.List(v.ctx, v.actor, filter)
	rows := make([]listed, len(resources))
	for i := 0; err == nil && i < len(resources); i++ {
		r := resources[i]
		rows[i] = listed{Resource: r, Runnable: v.Resources.Runnable(r.Kind)}
		rows[i].Last, err = v.lastRun(r)
	}
	if err != nil {
		return list[listed]{}, err
	}
	return listOf(v, rows), nil
}

func resourcesPage(v *visit) error {
	rows, err := v.listResources(resource.Filter{Kind: v.form("kind"), Folder: v.form("folder"), Deleted: v.form("deleted") != ""})
	if err != nil {
		return err
	}
	all, err := v.Resources.List(v.ctx, v.actor, resource.Filter{})
	if err != nil {
		return err
	}
	folders := map[string]bool{}
	for _, r := range all {
		folders[r.Folder] = true
	}
	delete(folders, "")
	return v.show("resources", v.pages.say("Resources"), struct {
		list[listed]
		Kinds, Folders []string
	}{rows, v.Resources.Kinds(), slices.Sorted(maps.Keys(folders))})
}

// editor is the page of one resource, or of a new one.
type editor struct {
	*resource.History
	Document string
	// Opened is what a save may replace.
	Opened resource.Opened
	// Shown is the version in the editor.
	Shown     int
	Runnable  bool
	Runs      []listedRun
	Scheduled bool
	// Drawing is there for a flow, and Log for a script that has run.
	Drawing *drawing
	Log     []work.LogEntry
	// Kinds are those to start a new one from, and Starter the one in the editor.
	Kinds    []string
	Starter  string
	Saved    bool
	Problems []string
	Warnings []string
	// Breaks is what a delete would, while that waits to be confirmed.
	Breaks []string
}

func (v *visit) editorOf(ref string, version int) (e editor, err error) {
	if ref == "" {
		return editor{Kinds: slices.DeleteFunc(v.Resources.Kinds(), func(kind string) bool { return !v.Resources.Writable(v.actor, kind) })}, nil
	}
	if e.History, err = v.Resources.History(v.ctx, v.actor, ref); err != nil {
		return e, err
	}
	e.Opened = resource.OpenedAt(e.Resource)
	at := max(0, slices.IndexFunc(e.Versions, func(each models.ResourceVersion) bool { return each.Version == version }))
	e.Shown, e.Runnable = e.Versions[at].Version, v.Resources.Runnable(e.Resource.Kind)
	if e.Document, err = resource.YAML(e.At(e.Versions[at])); err != nil {
		return e, err
	}
	if e.Runs, err = v.recentRuns(e.Resource); err != nil {
		return e, err
	}
	runnable, err := resource.RunnableOf(e.Resource)
	switch e.Scheduled = runnable.Schedule != nil; {
	case err != nil:
	case e.Resource.Kind == flow.KindName:
		e.Drawing, err = v.drawingOf(e.At(e.Versions[at]), e.Runs)
	case e.Resource.Kind == script.KindName && len(e.Runs) > 0:
		e.Log, err = v.Work.Logs(v.ctx, v.actor, e.Runs[0].ID, paging.Request{})
	}
	return e, err
}

// drawingOf draws a version of a flow as its last run left it, or else at rest.
func (v *visit) drawingOf(r *models.Resource, runs []listedRun) (*drawing, error) {
	var spec flow.Spec
	if err := json.Unmarshal(r.Spec, &spec); err != nil {
		return nil, err
	}
	graph := flow.GraphOf(spec.Groups)
	if len(runs) > 0 {
		report, err := v.Work.Report(v.ctx, v.actor, runs[0].ID)
		if err != nil {
			return nil, err
		}
		if report.Groups.SameShape(graph) {
			graph = report.Groups
		}
	}
	return drawFlow(graph), nil
}

func (v *visit) showEditor(status int, e editor) error {
	if e.History == nil {
		return v.showAs(status, "resource", v.pages.say("New resource"), e)
	}
	return v.showAs(status, "resource", e.Resource.Ref(), e)
}

func (v *visit) ref() string { return v.r.PathValue("kind") + "/" + v.r.PathValue("name") }

func resourcePage(v *visit) error {
	version, _ := strconv.Atoi(v.form("version")) // without one, the newest
	e, err := v.editorOf(v.ref(), version)
	if err != nil {
		return err
	}
	return v.showEditor(http.StatusOK, e)
}

func newResourcePage(v *visit) error {
	e, err := v.editorOf("", 0)
	e.Starter = cmp.Or(v.form("kind"), e.Kinds[0])
	for starter := range strings.SplitSeq(starters, "---\n") {
		if strings.HasPrefix(starter, "kind: "+e.Starter+"\n") {
			e.Document = starter
		}
	}
	return errors.Join(err, v.showEditor(http.StatusOK, e))
}

func steerResource(v *visit) (err error) {
	switch v.r.PathValue("verb") {
	case "delete":
		return deleteResource(v)
	case "test":
		return v.follow(v.Notices.Test(v.ctx, v.actor, v.r.PathValue("name")))
	case "restore":
		version, _ := strconv.Atoi(v.form("version")) // without one, out of the recycle bin
		_, err = v.Resources.Restore(v.ctx, v.actor, v.ref(), version)
		return v.then(path.Dir(v.r.URL.EscapedPath())+"?saved=1", err)
	default:
		return errNoSuchVerb
	}
}

// deleteResource first shows what is downstream. Afterwards it shows what could not be cleared up on another server.
func deleteResource(v *visit) error {
	downstream, warnings, err := v.Resources.DeleteOrAsk(v.ctx, v.actor, v.ref(), v.form("anyway") != "")
	if len(downstream)+len(warnings) == 0 {
		return v.then("/resources?deleted=1", err)
	}
	e, err := v.editorOf(v.ref(), 0)
	if err != nil {
		return err
	}
	if e.Breaks, e.Warnings = downstream, warnings; len(downstream) > 0 {
		return v.showEditor(http.StatusConflict, e)
	}
	return v.showEditor(http.StatusOK, e)
}
