package audiences

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/action"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/feature/audiences/audience"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/zone"
	"github.com/sluice/sluice/internal/shell/console"
	"github.com/sluice/sluice/models"
)

// document is an audience as it is applied.
type document struct {
	Kind        string        `json:"kind"`
	Name        string        `json:"name"`
	Folder      string        `json:"folder,omitempty"`
	Description string        `json:"description,omitempty"`
	Spec        audience.Spec `json:"spec"`
}

// draft is an audience as it is being built. The form carries it whole in a hidden field, and only the inputs that the user
// has changed are laid over that, so everything else is saved as it was.
type draft struct {
	document
	// Version is the one that it was opened at, and 0 for a new audience.
	Version int `json:"version"`
	// Wrapped says that the audience's rule is a single test, which the builder has put in a group to show it.
	Wrapped bool `json:"wrapped,omitempty"`
	// ByHand says that the schedule's firings are to be removed. They stay until the save, in case the user changes their mind.
	ByHand bool `json:"byHand,omitempty"`
}

// builder is the page on which a draft is edited.
type builder struct {
	draft
	pages
	language *console.Locale
	form     url.Values
	fields   []rule.Field
	builtin  *dataset.Builtin  // nil for any other dataset
	problems map[string]string // by the path of a rule's inputs

	Datasets, Destinations []string
	Runs                   []console.ListedRun
	Saved                  bool
	Problems, Warnings     []string
	// DefaultZone is what a blank time zone stands for.
	DefaultZone zone.Name
	// Focus is the input to go to.
	Focus string
}

// Dataset is the draft's, as the list of them spells it.
func (b *builder) Dataset() string {
	if at := slices.IndexFunc(b.Datasets, func(name string) bool { return strings.EqualFold(name, b.Spec.Dataset) }); at >= 0 {
		return b.Datasets[at]
	}
	return b.Spec.Dataset
}

// Encoded is the hidden field.
func (b *builder) Encoded() (string, error) {
	encoded, err := json.Marshal(b.draft)
	return string(encoded), err
}

func (p pages) builderPage(v *console.Visit) error {
	name := v.Request.PathValue("name")
	b, err := p.openBuilder(v, name)
	if fault.KindOf(err) == fault.NotFound {
		return v.RedirectOrFail("/resources/audience/"+url.PathEscape(name), nil) // it may be in the recycle bin
	} else if err != nil {
		return err
	}
	return b.show(v, http.StatusOK)
}

// openBuilder starts a draft of an audience or, given no name, of a new one.
func (p pages) openBuilder(v *console.Visit, name string) (*builder, error) {
	b := &builder{pages: p, language: v.Locale}
	b.Kind = audience.KindName
	if name == "" {
		datasets, err := p.datasetNames(v)
		if err != nil {
			return nil, err
		}
		b.Spec.Dataset = cmp.Or(datasets...)
	} else {
		r, err := p.Resources.Get(v.Context, v.Actor, "audience/"+name)
		if err != nil {
			return nil, err
		}
		b.Name, b.Folder, b.Description, b.Version = r.Name, r.Folder, r.Description, r.Version
		if err := json.Unmarshal(r.Spec, &b.Spec); err != nil {
			return nil, err
		}
	}
	b.loadFields(v)
	return b, nil
}

// loadFields also gives the rule a group at its top, and a new one its first row.
func (b *builder) loadFields(v *console.Visit) {
	var err error
	b.builtin, _ = b.pages.Datasets.Builtin(v.Context, v.DB, b.Spec.Dataset) // Fields reports the same failure
	if b.fields, err = b.Audiences.Fields(v.Context, v.Actor, b.Spec.Dataset); err != nil {
		b.Warnings = append(b.Warnings, v.ErrorText(err))
	}
	switch top := &b.Spec.Rule; {
	case top.IsGroup():
	case top.Field == "":
		*top = b.newGroup("and")
	default:
		*top, b.Wrapped = rule.Node{Combinator: "and", Rules: []rule.Node{*top}}, true
	}
}

// label names a field of the dataset in the page's language.
func (b *builder) label(field string) string {
	if b.builtin == nil {
		return field
	}
	return b.builtin.Label(b.language.Language(), field)
}

func (p pages) resourceNames(v *console.Visit, kind string) (names []string, err error) {
	found, err := p.Resources.List(v.Context, v.Actor, resource.Filter{Kind: kind})
	for _, r := range found {
		names = append(names, r.Name)
	}
	return names, err
}

// datasetNames lists the built-in datasets, and then the others.
func (p pages) datasetNames(v *console.Visit) (names []string, err error) {
	builtins, err := p.Datasets.Builtins(v.Context, v.DB)
	if err != nil {
		return nil, err
	}
	for _, builtin := range builtins {
		names = append(names, builtin.Name)
	}
	others, err := p.resourceNames(v, dataset.KindName)
	return append(names, others...), err
}

func (b *builder) show(v *console.Visit, status int) (err error) {
	if b.Datasets, err = b.datasetNames(v); err == nil {
		b.Destinations, err = b.resourceNames(v, action.DestinationKind)
	}
	if err == nil {
		b.DefaultZone, err = b.defaultZone(v)
	}
	title := v.Say("New audience")
	if err == nil && b.Version > 0 {
		title = b.Name
		b.Runs, err = v.RecentRuns(&models.Resource{Kind: audience.KindName, Name: b.Name})
	}
	if err != nil {
		return err
	}
	return v.ShowWithStatus(status, "builder", title, b)
}

// readBuilder returns the draft as the form has it now.
func (p pages) readBuilder(v *console.Visit) (*builder, error) {
	b := &builder{pages: p, language: v.Locale, form: v.Request.PostForm}
	if err := json.Unmarshal([]byte(b.form.Get("draft")), &b.draft); err != nil {
		return nil, fault.Usage.New("the form holds no draft: %w", err)
	}
	b.Kind = audience.KindName
	if b.Version == 0 {
		b.take("name", &b.Name)
	}
	b.take("folder", &b.Folder)
	b.take("description", &b.Description)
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

// take sets a text from its input, if the form has that and the user changed it.
func (b *builder) take(name string, into *string) (changed bool) {
	if changed = b.form.Has(name) && withoutLineBreaks(b.form.Get(name)) != withoutLineBreaks(*into); changed {
		*into = strings.TrimSpace(b.form.Get(name))
	}
	return changed
}

// withoutLineBreaks is a text as an input shows it. A browser drops line breaks there, and rewrites those in a menu's value.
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

const sampleColumns = 3

// sampled is the builder's live count and sample.
type sampled struct {
	*audience.Preview
	Columns []string
	Rows    [][]string
	// Unfinished is set where a rule still lacks its value, which is no mistake yet.
	Unfinished bool
	Problem    string
}

func (p pages) previewDraft(v *console.Visit) error {
	b, err := p.readBuilder(v)
	if err != nil {
		return err
	}
	var s sampled
	switch {
	case v.Actor.Role < access.Operator:
		s.Preview, err = p.Audiences.Preview(v.Context, v.Actor, b.Name)
	case unfinished(b.Spec.Rule):
		s.Unfinished = true
	default:
		s.Preview, err = p.Audiences.Try(v.Context, v.Actor, &b.Spec)
	}
	if problems, ok := errors.AsType[rule.Problems](err); ok {
		s.Problem = problems[0].Message
	} else if err != nil {
		s.Preview, s.Problem = nil, v.ErrorText(err)
	} else if s.Preview != nil {
		s.layOut(v.Locale, b.label)
	}
	return v.Show("preview", "", s)
}

// layOut fits the sample to a narrow card: where the rows have names, those stand in for their keys.
func (s *sampled) layOut(p *console.Locale, label func(field string) string) {
	fields, rows := s.Table(sampleColumns)
	s.Columns = []string{p.Say("Key")}
	for _, field := range fields {
		s.Columns = append(s.Columns, label(field))
	}
	first := 0
	if len(fields) > 0 && fields[0] == "name" {
		first = 1
	}
	last := min(first+sampleColumns, len(s.Columns))
	s.Columns = s.Columns[first:last]
	for _, row := range rows {
		s.Rows = append(s.Rows, row[first:last])
	}
}
