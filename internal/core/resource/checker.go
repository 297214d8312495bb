package resource

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/placeholder"
)

const maxProblemsShown = 20

// Problem is one thing that is wrong in a resource file.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
}

func (p Problem) String() string {
	if p.Field == "" {
		return fmt.Sprintf("%s: line %d: %s", p.File, p.Line, p.Message)
	}
	return fmt.Sprintf("%s: line %d: %s: %s", p.File, p.Line, p.Field, p.Message)
}

// Problems is the error of an apply that was refused.
type Problems []Problem //nolint:errname // it reads as a list more than as an error

func (p Problems) Error() string {
	sorted := slices.SortedStableFunc(slices.Values(p), func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	lines := []string{"nothing was applied:"}
	for _, problem := range sorted[:min(len(p), maxProblemsShown)] {
		lines = append(lines, problem.String())
	}
	if len(p) > maxProblemsShown {
		lines = append(lines, fmt.Sprintf("and %d more", len(p)-maxProblemsShown))
	}
	return strings.Join(lines, "\n  ")
}

// Checker gathers what is wrong with one document, and what it refers to. Fields are paths such as rules[0].field.
type Checker struct {
	// Dir is the folder of the document's file, which relative paths start from.
	Dir string

	store      *Store
	role       access.Role // of who applies it
	file       string
	fromStore  bool           // see File.FromStore
	lines      map[string]int // by path from the top of the document
	problems   Problems
	warnings   []string
	references []reference
}

type reference struct {
	field, kind, name string
	link              link
}

// link says whether a reference only names a resource, starts it, or follows its runs.
type link int

const (
	linkNames link = iota
	linkStarts
	linkFollows
)

func (r reference) key() string { return keyOf(r.kind, r.name) }

// keys lists the references that have one of the links.
func (c *Checker) keys(links ...link) []string {
	keys := []string{}
	for _, ref := range c.references {
		if slices.Contains(links, ref.link) {
			keys = append(keys, ref.key())
		}
	}
	return keys
}

// dropBuiltins forgets the references to what exists without a resource.
func (c *Checker) dropBuiltins(ctx context.Context, db bun.IDB) error {
	var kept []reference
	for _, ref := range c.references {
		if kind, unknown := c.store.kind(ref.kind); unknown == nil {
			if builtin, err := kind.builtin(ctx, db, ref.name); err != nil {
				return err
			} else if builtin {
				continue
			}
		}
		kept = append(kept, ref)
	}
	c.references = kept
	return nil
}

// Problem reports a fault in a field of the spec.
func (c *Checker) Problem(field, format string, args ...any) {
	c.problemAt(join("spec", field), format, args...)
}

// Warn reports what could not be checked, and does not stop the apply.
func (c *Checker) Warn(format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf(format, args...))
}

// Requires says that a field may be written only by a role above the kind's own.
func (c *Checker) Requires(field string, role access.Role, remedy string) {
	if c.role < role {
		c.Problem(field, "this needs the %s role: %s", role, remedy)
	}
}

// Refers says that a field of the spec names another resource, which must then exist.
func (c *Checker) Refers(field, kind, name string) {
	c.references = append(c.references, reference{field, kind, name, linkNames})
}

// Runs says that a field names, as kind/name, a resource that this one starts. It returns that in lower case.
func (c *Checker) Runs(field, ref string) string { return c.links(field, ref, linkStarts) }

func (c *Checker) links(field, ref string, link link) string {
	kindName, name, whole := strings.Cut(ref, "/")
	switch kind, err := c.store.kind(kindName); {
	case !whole:
		c.Problem(field, "%q is not of the form KIND/NAME, such as plan/alpha", ref)
	case err != nil:
		c.Problem(field, "%s", err)
	case kind.blank().start == nil:
		c.Problem(field, "%s is not something that runs", ref)
	default:
		c.references = append(c.references, reference{field, kind.name(), name, link})
		return keyOf(kind.name(), name)
	}
	return ref
}

// Binds says that a field may hold ${run:date} and ${param:NAME}. Each such Parameter must exist.
func (c *Checker) Binds(field, text string) {
	if err := placeholder.Check(text); err != nil {
		c.Problem(field, "%s", err)
	}
	for _, name := range placeholder.Parameters(text) {
		c.Refers(field, placeholder.KindName, name)
	}
}

// problemAt reports a problem at a path from the top of the document. A missing field gets the line of its parent.
func (c *Checker) problemAt(path, format string, args ...any) {
	holder := path
	for c.lines[holder] == 0 && holder != "" {
		holder = holder[:max(0, strings.LastIndexAny(holder, ".["))]
	}
	c.problems = append(c.problems, Problem{c.file, c.lines[holder], path, fmt.Sprintf(format, args...)})
}

func join(path, field string) string {
	if path == "" || field == "" {
		return path + field
	}
	return path + "." + field
}
