// Package dataset reads the records that a rule matches, from any driver, as a stream.
//
// A Reader sees one snapshot from Open to Close, where its server has them. A scan that returns no error was whole. Only
// declared fields reach a query, and every value is bound.
package dataset

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/migrations"
)

// KindName is that of the kind Dataset.
const KindName = "Dataset"

// TagsField is the list field that every dataset has: the tags that its members hold.
const TagsField = "tags"

// MaxPreviews is how many previews a process runs at once. Each holds a connection to its dataset's server, and runs need the others.
const MaxPreviews = 2

// Spec is the spec of a Dataset.
type Spec struct {
	// Connection is left out for Sluice's own database.
	Connection string `json:"connection,omitempty"`
	Table      string `json:"table"`
	Key        string `json:"key"`
	// Fields, if left out, are the table's columns.
	Fields []rule.Field `json:"fields,omitempty"`
}

// Dataset is a spec under its name, in lower case.
type Dataset struct {
	Name string `json:"name"`
	Spec
}

// Load returns the dataset of that name, as it is now.
func (s *Service) Load(ctx context.Context, resources bun.IDB, name string) (Dataset, error) {
	name = strings.ToLower(name)
	if builtin, err := s.Builtin(ctx, resources, name); err != nil {
		return Dataset{}, err
	} else if builtin != nil {
		return Dataset{name, Spec{Table: builtin.Table, Key: builtin.Key}}, nil
	}
	spec, err := resource.Load[Spec](ctx, resources, KindName, name)
	if err != nil {
		return Dataset{}, err
	}
	return Dataset{name, *spec}, nil
}

// Recorded names those of a dataset's fields that a record holds: not the lists of tags that Sluice adds.
func Recorded(fields []rule.Field) []string {
	var names []string
	for _, field := range fields {
		if field.Name != TagsField && !field.Added {
			names = append(names, field.Name)
		}
	}
	return names
}

// Query asks for the rows that match.
type Query struct {
	Where rule.Condition
	// Keys, if set, narrows them to those keys.
	Keys []string
	// Records asks for each row's fields too.
	Records bool
	// Limit, if set, is the most rows wanted.
	Limit int
	// Probes are evaluated on each row, and narrow nothing.
	Probes []rule.Condition
}

// Row is a match. Its bytes are valid until the next.
type Row struct {
	Key    []byte // as text; nil for NULL
	Record []byte // a JSON object
	Probes []bool
}

// Compiled is a query as its server gets it.
type Compiled struct {
	Text string   `json:"query"`
	Args []string `json:"args"`
}

// Reader is an open dataset.
type Reader interface {
	// Fields lists what a rule may test.
	Fields() []rule.Field
	Compile(query Query) Compiled
	Scan(ctx context.Context, query Query, each func(Row) error) error
	Close(ctx context.Context)
}

// Opener opens a dataset at a Connection's URL. The package datasettest says what its Reader must do.
type Opener func(ctx context.Context, url string, d Dataset, zone *time.Location) (Reader, error)

// Service opens datasets.
type Service struct {
	Connections *connection.Service
	// Drivers are those beside postgres, which also reads Sluice's own database.
	Drivers map[connection.Driver]Opener
	// Providers have the built-in datasets.
	Providers []Provider
}

// Open checks a dataset against its table, and begins a snapshot. Dates without a zone are read in zone. own is Sluice's
// database, for the dataset's connection and its tags.
func (s *Service) Open(ctx context.Context, own bun.IDB, d Dataset, zone *time.Location) (Reader, error) {
	builtin, err := s.Builtin(ctx, own, d.Name)
	if err != nil {
		return nil, fmt.Errorf("dataset/%s: %w", d.Name, err)
	}
	noTags := builtin.TagTables().Require(ctx, own)
	if noTags != nil && (builtin.OwnTags() != nil || !errors.Is(noTags, migrations.ErrNotPlaced)) {
		return nil, fmt.Errorf("dataset/%s: %w", d.Name, noTags)
	}
	reader, err := s.open(ctx, own, d, builtin, zone)
	if err != nil {
		return nil, fmt.Errorf("dataset/%s: %w", d.Name, err)
	}
	if d.Connection != "" {
		reader = &tagged{reader, own, d.Name}
	}
	if noTags != nil {
		reader = withoutTags{reader, noTags}
	}
	return reader, nil
}

func (s *Service) open(ctx context.Context, own bun.IDB, d Dataset, builtin *Builtin, zone *time.Location) (Reader, error) {
	if d.Connection == "" {
		return s.openPostgres(ctx, own, d, builtin, zone)
	}
	spec, err := connection.Find(ctx, own, d.Connection, append([]connection.Driver{connection.Postgres}, slices.Sorted(maps.Keys(s.Drivers))...)...)
	if err != nil {
		return nil, err
	}
	if spec.Driver == connection.Postgres {
		return s.openPostgres(ctx, own, d, builtin, zone)
	}
	url, err := s.Connections.URL(ctx, own, d.Connection, spec.Driver)
	if err != nil {
		return nil, err
	}
	reader, err := s.Drivers[spec.Driver](ctx, url, d, zone)
	if fault.KindOf(err) == fault.Forbidden { // a server says whom it refuses
		err = fault.Private(err)
	}
	if err != nil {
		return nil, fmt.Errorf("connection/%s: %w", d.Connection, err)
	}
	return reader, nil
}

// Empty reports whether a dataset has no row at all.
func Empty(ctx context.Context, reader Reader) (bool, error) {
	empty := true
	err := reader.Scan(ctx, Query{Limit: 1}, func(Row) error { empty = false; return nil })
	return empty, err
}

func tagsField() rule.Field { return rule.Field{Name: TagsField, Type: rule.List} }
