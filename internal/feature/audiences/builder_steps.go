package audiences

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/core/action"
	"github.com/sluice/sluice/internal/feature/audiences/audience"
	"github.com/sluice/sluice/internal/shell/console"
)

const toDestination = "destination/"

// stepList is one of the spec's lists of steps, as the page shows it.
type stepList struct {
	Name  string
	Steps []stepRow
}

type stepRow struct {
	Path string
	// Does is tag, untag or destination/NAME. It is empty for any other step, which can only be removed.
	Does   string
	Tag    string
	Ext    []extraValue
	Action string
}

var stepLists = []string{"onEnter", "onLeave", "onEach"}

func (b *builder) steps(list string) *[]audience.Step {
	return map[string]*[]audience.Step{"onEnter": &b.Spec.OnEnter, "onLeave": &b.Spec.OnLeave, "onEach": &b.Spec.OnEach}[list]
}

func rowOf(step audience.Step, path string) stepRow {
	r := stepRow{Path: path, Action: step.Action}
	switch {
	case step.Destination != "":
		r.Does, r.Ext = toDestination+step.Destination, extraValues(step.Ext, path)
	case step.Action == "tag" || step.Action == "untag":
		r.Does, r.Tag = step.Action, plain(console.JSONFields(step.With)["tag"])
	}
	return r
}

// StepLists are the three lists.
func (b *builder) StepLists() (lists []stepList) {
	for _, name := range stepLists {
		list := stepList{Name: name}
		for i, step := range *b.steps(name) {
			r := rowOf(step, fmt.Sprint(name, ".", i))
			if at := slices.IndexFunc(b.Destinations, func(d string) bool { return strings.EqualFold(d, step.Destination) }); at >= 0 {
				r.Does = toDestination + b.Destinations[at]
			}
			list.Steps = append(list.Steps, r)
		}
		lists = append(lists, list)
	}
	return lists
}

func tagStep(verb, tag string) audience.Step {
	return audience.Step{Spec: action.Spec{Action: verb, With: encode(map[string]string{"tag": tag})}}
}

func (b *builder) readSteps() {
	for _, name := range stepLists {
		for i := range *b.steps(name) {
			b.readStep(&(*b.steps(name))[i], fmt.Sprint(name, ".", i))
		}
	}
}

func (b *builder) readStep(step *audience.Step, path string) {
	r := rowOf(*step, path)
	if b.take(path+".tag", &r.Tag) {
		with := console.JSONFields(step.With)
		with["tag"] = encode(r.Tag)
		step.With = encode(with)
	}
	step.Ext = b.readExt(step.Ext, path)
	// The step's name and extra values outlast a change of what it does.
	switch does := b.form.Get(path + ".does"); {
	case does == "" || strings.EqualFold(does, r.Does):
	case strings.HasPrefix(does, toDestination):
		step.Destination, step.Spec = strings.TrimPrefix(does, toDestination), action.Spec{}
	case step.Destination == "": // from tag to untag, or back
		step.Action = does
	default:
		step.Destination, step.Spec = "", tagStep(does, "").Spec
	}
}

func (b *builder) editSteps(verb, path string) {
	name, place, _ := strings.Cut(path, ".")
	steps := b.steps(name)
	if steps == nil {
		return
	}
	if verb == "remove-step" {
		if at, err := strconv.Atoi(place); err == nil && at >= 0 && at < len(*steps) {
			*steps, b.Focus = slices.Delete(*steps, at, at+1), name+".add"
		}
		return
	}
	step := tagStep("tag", "")
	if name == "onLeave" { // most often it undoes the tag that was given
		step = tagStep("untag", "")
		if len(b.Spec.OnEnter) > 0 {
			step = tagStep("untag", rowOf(b.Spec.OnEnter[0], "").Tag)
		}
	}
	b.Focus, *steps = fmt.Sprint(name, ".", len(*steps), ".does"), append(*steps, step)
}
