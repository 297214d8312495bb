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

// document is an audience as a resource file has it.
type document struct {
	Kind        string        `json:"kind"`
	Name        string        `json:"name"`
	Folder      string        `json:"folder,omitempty"`
	Description string        `json:"description,omitempty"`
	Spec        audience.Spec `json:"spec"`
}

// draft is an audience that is being edited. The form carries all of it in a hidden field. Only the inputs that the user has
// changed overwrite it, so everything else is saved as it was.
type draft struct {
	document
	// Version is the version that was opened, and 0 for a new audience.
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
	// Focus names the input that gets the keyboard's focus.
	Focus string
}

// Dataset returns the draft's dataset, in the letter case that the list of datasets has.
func (b *builder) Dataset() string {
	if at := slices.IndexFunc(b.Datasets, func(name string) bool { return strings.EqualFold(name, b.Spec.Dataset) }); at >= 0 {
		return b.Datasets[at]
	}
	return b.Spec.Dataset
}

// Encoded returns the draft as JSON, for the hidden field.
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

// loadFields reads the dataset's fields. It also wraps the rule in a group if it has none, and gives a new rule its first row.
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

const sampleColumns = 3

// livePreview is the builder's live count and sample.
type livePreview struct {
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
	var s livePreview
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

// layOut fits the sample to a narrow card. If the rows have names, it shows the names in place of the keys.
func (s *livePreview) layOut(p *console.Locale, label func(field string) string) {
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
