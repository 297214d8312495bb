// Package dataset streams the records that a rule matches, from any driver.
//
// A Reader sees one snapshot from Open to Close, if its server has snapshots. A scan that returns no error was complete. Only
// declared fields reach a query, and every value is bound.
package dataset

import (
	"context"
	"encoding/json"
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

// KindName is the name of the kind Dataset.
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

// Recorded returns the names of the fields that a record holds. Those are all but the lists of tags that Sluice adds.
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
	// Probes are conditions whose result is returned for each row. They do not filter the rows.
	Probes []rule.Condition
}

// Row is a matching row. Its bytes are valid until the next row.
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
	// Drivers open the datasets of every driver but postgres, which is built in because it also reads Sluice's own database.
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
		reader = &taggedReader{reader, own, d.Name}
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

// MaxKeyBytes is the longest key that a member may have, and is well within what an index entry holds. A row is keyless if its
// key is longer, is NULL, or is not text that PostgreSQL can store (UTF-8 without NUL).
const MaxKeyBytes = 1000

// Differ is a Reader whose server counts and compares the matches itself, so that they need not be transferred.
type Differ interface {
	// Count counts the matching rows.
	Count(ctx context.Context, where rule.Condition) (keyed, keyless int64, err error)
	// Compare sends the members to the server, which keeps them until the Reader is closed.
	Compare(ctx context.Context, where rule.Condition, members Members) (Diff, error)
}

// Members passes each member's key to a function, once. The bytes are valid until the next key.
type Members func(each func(key []byte) error) error

// Diff compares the matches of a rule with the members. Each call reads the table again.
type Diff interface {
	// Changes returns every key, except those of the members who have exactly one matching row.
	Changes(ctx context.Context, each func(Change) error) error
	// Newcomers returns the matching rows whose keys are not members, with their records.
	Newcomers(ctx context.Context, each func(Row) error) error
}

// Change is a key, and where it was found.
type Change struct {
	Key    []byte // valid until the next; nil for the keyless rows, all together
	Rows   int64  // that match
	Member bool
}

// DifferOf returns a reader's Differ. It returns nil if the server cannot diff, or if the rule tests tags, which the server cannot see.
func DifferOf(reader Reader, where rule.Condition) Differ {
	if t, ok := reader.(*taggedReader); ok && !where.Tests(TagsField) {
		reader = t.Reader
	}
	differ, _ := reader.(Differ)
	return differ
}

// Layout writes records that have the same fields.
type Layout struct{ labels [][]byte }

// LayoutOf returns the layout of records with those fields, in that order.
func LayoutOf(fields []rule.Field) (l Layout) {
	for _, field := range fields {
		name, _ := json.Marshal(field.Name) // text always encodes
		l.labels = append(l.labels, append(name, ':'))
	}
	return l
}

// Append appends the record that has those values. Each value is JSON, or nil for NULL.
func (l Layout) Append(to []byte, values [][]byte) []byte {
	to = append(to, '{')
	for i, value := range values {
		if i > 0 {
			to = append(to, ',')
		}
		if value == nil {
			value = []byte("null")
		}
		to = append(append(to, l.labels[i]...), value...)
	}
	return append(to, '}')
}
