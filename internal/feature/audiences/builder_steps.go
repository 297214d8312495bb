package audiences

import (
	"encoding/json"
	"fmt"
	"maps"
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
	// Does is tag, untag or destination/NAME. It is empty for any other step, which the builder can only remove.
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
		r.Does, r.Tag = step.Action, displayText(console.JSONFields(step.With)["tag"])
	}
	return r
}

// StepLists returns onEnter, onLeave and onEach, as the page shows them.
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
	if b.readText(path+".tag", &r.Tag) {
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

// extraValue is one member of a step's ext, as a pair of inputs.
type extraValue struct {
	Path, Name, Text string

	// value is nil for the blank pair, which adds a member.
	value json.RawMessage
}

// extraValues has a pair for each member of ext, by name, and then a blank pair.
func extraValues(ext json.RawMessage, stepPath string) (pairs []extraValue) {
	values := console.JSONFields(ext)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, extraValue{Name: name, Text: displayText(values[name]), value: values[name]})
	}
	pairs = append(pairs, extraValue{})
	for i := range pairs {
		pairs[i].Path = fmt.Sprint(stepPath, ".ext.", i)
	}
	return pairs
}

// readExt returns ext as the form has it. A value keeps its JSON type, and clearing a name removes its value.
func (b *builder) readExt(ext json.RawMessage, stepPath string) json.RawMessage {
	values, changed := map[string]json.RawMessage{}, false
	for _, pair := range extraValues(ext, stepPath) {
		blank := pair.value == nil
		renamed, edited := b.readText(pair.Path+".name", &pair.Name), b.readText(pair.Path+".value", &pair.Text)
		if changed = changed || renamed || edited; blank && !renamed && !edited || renamed && pair.Name == "" {
			continue
		}
		if values[pair.Name] != nil || blank && pair.Name == "" {
			b.Problems = append(b.Problems, b.language.Say("Each extra value needs a name of its own."))
			return ext
		}
		switch {
		case blank, edited && (pair.value[0] == '"' || !json.Valid([]byte(pair.Text))):
			pair.value = encode(pair.Text)
		case edited:
			pair.value = json.RawMessage(pair.Text)
		}
		values[pair.Name] = pair.value
	}
	switch {
	case !changed:
		return ext
	case len(values) == 0:
		return nil
	default:
		return encode(values)
	}
}
