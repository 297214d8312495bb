package resource

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"regexp"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
)

// MaxFileBytes is the most that a resource file may hold.
const MaxFileBytes = 8 << 20

var validName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN][\pL\pN\pM_.-]{0,99}$`) }) // which takes milliseconds

// File is YAML or JSON that holds any number of resources.
type File struct {
	Name string
	// Dir is the folder that relative paths in it start from.
	Dir     string
	Content []byte
	// FromStore says that Sluice has written it from a stored resource. Its cron may then be one that a user's file may not have.
	FromStore bool
}

// document is one resource of a file.
type document struct {
	envelope
	kind         AnyKind
	bound        boundSpec
	checker      *Checker
	timesChanged bool // its schedule has other times than the one that is stored
}

type envelope struct {
	Kind        string    `json:"kind"`
	Name        string    `json:"name"`
	Folder      string    `json:"folder"`
	Description string    `json:"description"`
	Spec        yaml.Node `json:"spec"`

	// What `get --json` adds. They are ignored, so that its output can be applied.
	Version int    `json:"version"`
	Created string `json:"created_at"`
	Updated string `json:"updated_at"`
}

// parse returns a file's documents, each with the problems of its form.
func (s *Store) parse(file File) ([]*document, error) {
	if len(file.Content) > MaxFileBytes {
		return nil, fault.Invalid.New("%s is over the limit of 8 MiB: split it", file.Name)
	}
	content := asYAML(file.Content)
	if !file.FromStore { // a stored resource is within maxNodes
		if err := checkPunctuation(file.Name, content); err != nil {
			return nil, err
		}
	}
	var documents []*document
	var spent decodeUsage
	for stream := yaml.NewDecoder(bytes.NewReader(content)); ; {
		var root yaml.Node
		if err := stream.Decode(&root); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, fault.Invalid.New("nothing was applied: %s is not YAML or JSON in UTF-8: %w%s", file.Name, err, syntaxHint(content))
		}
		items := root.Content
		if items[0].Kind == yaml.SequenceNode {
			items = items[0].Content
		}
		for _, item := range items {
			if item.ShortTag() != "!!null" {
				checker := &Checker{Dir: file.Dir, store: s, file: file.Name, fromStore: file.FromStore, lines: map[string]int{}}
				documents = append(documents, s.parseDocument(item, decoder{checker, &spent}))
			}
			if spent.over != nil {
				return nil, fault.Invalid.New("%w", spent.over)
			}
		}
	}
}

func (s *Store) parseDocument(node *yaml.Node, d decoder) *document {
	doc := &document{checker: d.Checker}
	if d.decode(node, reflect.ValueOf(&doc.envelope).Elem(), ""); len(d.problems) > 0 {
		doc.kind, _ = s.kind(doc.Kind) // if known, so that what refers to it is not reported too
		return doc
	}
	if !validName().MatchString(doc.Name) {
		d.problemAt("name", "a resource needs a name of up to 100 letters, digits, '-', '_' and '.'")
	}
	var err error
	if doc.kind, err = s.kind(doc.Kind); err != nil {
		d.problemAt("kind", "%s", err)
		return doc
	}
	doc.bound = doc.kind.blank()
	if !doc.Spec.IsZero() {
		d.decode(&doc.Spec, reflect.ValueOf(doc.bound.spec).Elem(), "spec")
	}
	return doc
}

// check has the kind check the spec.
func (d *document) check() {
	if len(d.checker.problems) > 0 {
		return // a field that did not decode would be reported again, as missing
	}
	d.bound.check(d.checker)
	d.bound.runnable().check(d.checker, d.bound.takes)
}

func (d *document) resource() *models.Resource {
	c := d.checker
	return &models.Resource{
		ID: models.NewID(), Key: d.key(), Kind: d.kind.name(), Name: d.Name, Folder: d.Folder, Description: d.Description,
		Refs: c.keys(linkNames, linkStarts, linkFollows), Starts: c.keys(linkStarts), Follows: c.keys(linkFollows),
	}
}

func (d *document) key() string { return keyOf(d.kind.name(), d.Name) }
