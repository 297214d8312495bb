package console

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
)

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

// SaveErrorText says why a save was refused. If that is a newer version, the user now knows of it, so opened moves on to it.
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
