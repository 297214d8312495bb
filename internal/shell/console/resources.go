package console

import (
	_ "embed"
	"errors"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
)

// listedResource is a resource, and how it last ran.
type listedResource struct {
	*models.Resource
	Runnable bool
	Last     *ListedRun
}

// ListResources returns the page of resources that the request asks for, each with its last run.
func (v *Visit) ListResources(filter resource.Filter) (List[listedResource], error) {
	filter.Request = v.Paging()
	resources, err := v.Resources.List(v.Context, v.Actor, filter)
	rows := make([]listedResource, len(resources))
	for i := 0; err == nil && i < len(resources); i++ {
		r := resources[i]
		rows[i] = listedResource{Resource: r, Runnable: v.Resources.Runnable(r.Kind)}
		rows[i].Last, err = v.lastRun(r)
	}
	if err != nil {
		return List[listedResource]{}, err
	}
	return ListOf(v, rows), nil
}

func resourcesPage(v *Visit) error {
	rows, err := v.ListResources(resource.Filter{Kind: v.Form("kind"), Folder: v.Form("folder"), Deleted: v.Form("deleted") != ""})
	if err != nil {
		return err
	}
	all, err := v.Resources.List(v.Context, v.Actor, resource.Filter{})
	if err != nil {
		return err
	}
	folders := map[string]bool{}
	for _, r := range all {
		folders[r.Folder] = true
	}
	delete(folders, "")
	return v.Show("resources", v.Say("Resources"), struct {
		List[listedResource]
		Kinds, Folders []string
	}{rows, v.Resources.Kinds(), slices.Sorted(maps.Keys(folders))})
}

// editor is the page of one resource, or of a new one.
type editor struct {
	*resource.History
	Document string
	// Opened is the version that a save may replace.
	Opened resource.Opened
	// Shown is the version in the editor, and Edited the resource at that version.
	Edited    *models.Resource
	Shown     int
	Runnable  bool
	Runs      []ListedRun
	Scheduled bool
	// Kinds are those to start a new one from, and Starter the one in the editor.
	Kinds    []string
	Starter  string
	Saved    bool
	Problems []string
	Warnings []string
	// Breaks lists what is downstream, while a delete waits to be confirmed.
	Breaks []string
}

func (v *Visit) editorOf(ref string, version int) (e editor, err error) {
	if ref == "" {
		return editor{Kinds: slices.DeleteFunc(v.Resources.Kinds(), func(kind string) bool { return !v.Resources.Writable(v.Actor, kind) })}, nil
	}
	if e.History, err = v.Resources.History(v.Context, v.Actor, ref); err != nil {
		return e, err
	}
	e.Opened = resource.OpenedAt(e.Resource)
	at := max(0, slices.IndexFunc(e.Versions, func(each models.ResourceVersion) bool { return each.Version == version }))
	e.Shown, e.Runnable, e.Edited = e.Versions[at].Version, v.Resources.Runnable(e.Resource.Kind), e.At(e.Versions[at])
	if e.Document, err = resource.YAML(e.Edited); err != nil {
		return e, err
	}
	if e.Runs, err = v.RecentRuns(e.Resource); err != nil {
		return e, err
	}
	runnable, err := resource.RunnableOf(e.Resource)
	e.Scheduled = runnable.Schedule != nil
	return e, err
}

func (v *Visit) showEditor(status int, e editor) error {
	if e.History == nil {
		return v.ShowWithStatus(status, "resource", v.Say("New resource"), e)
	}
	return v.ShowWithStatus(status, "resource", e.Resource.Ref(), e)
}

func (v *Visit) ref() string { return v.Request.PathValue("kind") + "/" + v.Request.PathValue("name") }

func resourcePage(v *Visit) error {
	version, _ := strconv.Atoi(v.Form("version")) // without one, the newest
	e, err := v.editorOf(v.ref(), version)
	if err != nil {
		return err
	}
	return v.showEditor(http.StatusOK, e)
}

func newResourcePage(v *Visit) error {
	e, err := v.editorOf("", 0)
	e.Starter, e.Document = v.starter(v.Form("kind"), e.Kinds)
	return errors.Join(err, v.showEditor(http.StatusOK, e))
}

// starter returns the example of the chosen kind. If none was chosen, it takes the first of kinds that has an example.
func (c *Console) starter(chosen string, kinds []string) (kind, document string) {
	examples := map[string]string{}
	c.eachFile("starters.yaml", func(_ string, starters []byte) {
		for example := range strings.SplitSeq(string(starters), "---\n") {
			first, _, _ := strings.Cut(example, "\n")
			examples[strings.TrimPrefix(first, "kind: ")] = example
		}
	})
	if i := slices.IndexFunc(kinds, func(kind string) bool { return examples[kind] != "" }); chosen == "" && i >= 0 {
		chosen = kinds[i]
	}
	return chosen, examples[chosen]
}

func resourceAction(v *Visit) (err error) {
	switch v.Request.PathValue("verb") {
	case "delete":
		return deleteResource(v)
	case "test":
		return v.RedirectToRun(v.Notices.Test(v.Context, v.Actor, v.Request.PathValue("name")))
	case "restore":
		version, _ := strconv.Atoi(v.Form("version")) // without one, out of the recycle bin
		_, err = v.Resources.Restore(v.Context, v.Actor, v.ref(), version)
		return v.RedirectOrFail(path.Dir(v.Request.URL.EscapedPath())+"?saved=1", err)
	default:
		return ErrNoSuchVerb
	}
}

// deleteResource asks for confirmation if anything is downstream. After the delete it shows what could not be cleaned up on another
// server.
func deleteResource(v *Visit) error {
	downstream, warnings, err := v.Resources.DeleteOrAsk(v.Context, v.Actor, v.ref(), v.Form("anyway") != "")
	if len(downstream)+len(warnings) == 0 {
		return v.RedirectOrFail("/resources?deleted=1", err)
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

// applyResource saves the YAML editor's document.
func applyResource(v *Visit) error {
	document, opened := v.Form("document"), resource.Opened{Ref: v.Form("resource"), Deleted: v.Form("deleted") != ""}
	opened.Version, _ = strconv.Atoi(v.Form("version")) // 0 for a new one
	changes, err := v.Resources.ApplyEdit(v.Context, v.Actor, opened, resource.File{Name: "editor", Content: []byte(document)})
	if err != nil {
		return v.showRefusedEdit(opened, document, err)
	}
	var warnings []string
	for _, changed := range changes {
		warnings = append(warnings, changed.Warnings...)
	}
	if opened.Ref != "" && !opened.Deleted && !slices.ContainsFunc(changes, func(c resource.Changed) bool { return opened.Is(c.Resource) }) {
		warnings = append(warnings, v.Say("%s is still there, since another name makes another resource. Delete it if you meant to rename it.", opened.Ref))
	}
	ref := changes[len(changes)-1].Resource
	if warnings == nil {
		return v.RedirectOrFail("/resources/"+RefPath(ref)+"?saved=1", nil)
	}
	e, err := v.editorOf(ref, 0)
	if err != nil {
		return err
	}
	e.Saved, e.Warnings = true, warnings
	return v.showEditor(http.StatusOK, e)
}

// showRefusedEdit shows the editor again, with what was typed.
func (v *Visit) showRefusedEdit(opened resource.Opened, document string, refusal error) error {
	e, err := v.editorOf(opened.Ref, 0)
	if err != nil {
		return err
	}
	e.Document, e.Opened = document, opened
	problems, listed := errors.AsType[resource.Problems](refusal)
	if !listed {
		e.Problems = []string{v.SaveErrorText(refusal, &e.Opened)}
	}
	for _, p := range problems {
		e.Problems = append(e.Problems, v.Say("Line %d", p.Line)+" · "+strings.TrimPrefix(p.Field+": ", ": ")+v.Redact(p.Message))
	}
	return v.showEditor(fault.HTTPStatus(refusal), e)
}

// SaveErrorText says why a save was refused. If the cause is a newer version, it sets opened to that version, so that saving again
// replaces it.
func (v *Visit) SaveErrorText(refusal error, opened *resource.Opened) string {
	overwrite, ok := errors.AsType[*resource.OverwriteError](refusal)
	switch {
	case !ok:
		return v.ErrorText(refusal)
	case overwrite.Current.Deleted:
		return v.Say("%s is in the recycle bin: restore it, or choose another name.", overwrite.Current.Ref)
	case !opened.Is(overwrite.Current.Ref):
		return v.Say("%s exists already: choose another name.", overwrite.Current.Ref)
	default:
		*opened = overwrite.Current
		return v.Say("Somebody has saved version %d meanwhile. Saving again replaces it.", opened.Version)
	}
}
