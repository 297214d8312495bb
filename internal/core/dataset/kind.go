package dataset

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/conceal"
	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
)

const (
	maxFields = 1000
	// describeTimeout is how long `apply` waits for a dataset's server.
	describeTimeout = 5 * time.Second
)

// Kind is the kind Dataset.
func (s *Service) Kind() resource.AnyKind {
	return resource.Kind[Spec]{
		Name: KindName, Writer: access.Admin, Check: check, Verify: s.verify, Builtin: s.isBuiltin,
		Trace: func(_ *models.Resource, spec *Spec) resource.Trace {
			return resource.Trace{Moves: []resource.Move{{From: []resource.Place{resource.Table(spec.Connection, spec.Table)}}}}
		},
	}
}

func (s *Service) isBuiltin(ctx context.Context, db bun.IDB, name string) (bool, error) {
	builtin, err := s.Builtin(ctx, db, name)
	return builtin != nil, err
}

func check(spec *Spec, c *resource.Checker) {
	if spec.Connection != "" {
		c.Refers("connection", connection.KindName, spec.Connection)
	}
	if spec.Table == "" {
		c.Problem("table", "it is required: a table or a view, such as leads or crm.leads")
	}
	if spec.Key == "" {
		c.Problem("key", "it is required: the column that tells one member from another")
	}
	if len(spec.Fields) > maxFields {
		c.Problem("fields", "there may be at most %d", maxFields)
		return
	}
	for i, field := range spec.Fields {
		place := fmt.Sprintf("fields[%d].", i)
		switch {
		case field.Name == "":
			c.Problem(place+"name", "it is required")
		case field.Name == TagsField:
			c.Problem(place+"name", "every dataset has the field tags already: name this one otherwise, with column: tags")
		case slices.ContainsFunc(spec.Fields[:i], func(other rule.Field) bool { return other.Name == field.Name }):
			c.Problem(place+"name", "there are two fields named %s", field.Name)
		case field.Type == "":
			c.Problem(place+"type", "it is required: string, number, boolean, datetime or list")
		default:
			for _, problem := range field.CheckValues(rule.Clock{Now: time.Now(), Zone: time.UTC}) {
				c.Problem(place+problem.Place, "%s", problem.Message)
			}
		}
	}
}

// verify refuses a dataset that does not fit its table. A table that cannot be looked at is only a warning: it may be
// made later, and its secret may be set only on the workers.
func (s *Service) verify(ctx context.Context, tx bun.IDB, r *models.Resource, spec *Spec, c *resource.Checker) error {
	if builtin, err := s.isBuiltin(ctx, tx, r.Name); err != nil {
		return err
	} else if builtin {
		c.Problem("", "%s is the name of a built-in dataset: choose another", r.Name)
		return nil
	}
	d := Dataset{strings.ToLower(r.Name), *spec}
	_, err := s.describe(ctx, tx, d)
	wrong, misfit := errors.AsType[*mismatchError](err)
	switch {
	case misfit:
		c.Problem(wrong.place, "%s", wrong.message)
	case fault.KindOf(err) == fault.Forbidden:
		c.Problem("table", "%s", conceal.Text(ctx, errors.Unwrap(err)))
	case err != nil:
		c.Warn("it could not be checked against its table: %s", conceal.Text(ctx, errors.Unwrap(err)))
	case s.hidesTagsColumn(ctx, tx, d):
		c.Warn("the field tags is the tags that audiences give, not the column of that name: to use the column, list the fields, " +
			"and give it another name with column: tags")
	}
	return nil
}

// hidesTagsColumn reports whether the fields are read from a table that has a column named as the field tags.
func (s *Service) hidesTagsColumn(ctx context.Context, own bun.IDB, d Dataset) bool {
	if len(d.Fields) > 0 {
		return false
	}
	d.Fields = []rule.Field{{Name: "hidden", Column: TagsField, Type: rule.String}}
	_, err := s.describe(ctx, own, d)
	return err == nil
}

type mismatchError struct{ place, message string }

func (e *mismatchError) Error() string { return e.message }

// Mismatch returns the error for a place in a spec, such as fields[2].type, that the table contradicts.
func Mismatch(place, format string, args ...any) error {
	return fault.Invalid.New("%w", &mismatchError{place, fmt.Sprintf(format, args...)})
}

// NoColumn returns the Mismatch for a name that is not a column of the table.
func NoColumn(place, name, table string, columns []string) error {
	return Mismatch(place, "%s has no column %s: it has %s", table, name, strings.Join(columns, ", "))
}

// Fields lists what a rule on the dataset may test. It asks the dataset's server only where they are not declared.
func (s *Service) Fields(ctx context.Context, own bun.IDB, d Dataset) ([]rule.Field, error) {
	if len(d.Fields) > 0 {
		return append(slices.Clip(d.Fields), tagsField()), nil
	}
	return s.describe(ctx, own, d)
}

func (s *Service) describe(ctx context.Context, own bun.IDB, d Dataset) ([]rule.Field, error) {
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	reader, err := s.Open(ctx, own, d, time.UTC)
	if err != nil {
		return nil, err
	}
	defer reader.Close(ctx)
	return reader.Fields(), nil
}

// MarkInexact takes the result of Fields, and marks the declared fields that no rule may test. Only an index's mapping shows
// that. With an error, it returns the fields unchanged.
func (s *Service) MarkInexact(ctx context.Context, own bun.IDB, d Dataset, fields []rule.Field) ([]rule.Field, error) {
	if d.Connection == "" || len(d.Fields) == 0 {
		return fields, nil
	}
	spec, err := resource.Load[connection.Spec](ctx, own, connection.KindName, d.Connection)
	if err != nil || spec.Driver != connection.OpenSearch { // the others match every field
		return fields, err
	}
	marked, err := s.describe(ctx, own, d)
	if err != nil {
		return fields, err
	}
	return marked, nil
}
