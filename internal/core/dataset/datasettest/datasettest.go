// Package datasettest checks that every driver gives a rule, a key and a record the same meaning.
package datasettest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/core/rule/ruletest"
	"github.com/sluice/sluice/internal/platform/secret"
	"github.com/sluice/sluice/internal/platform/zone"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/worker/engine"
)

// Site is Sluice's database, and the server that has the user's tables.
type Site struct {
	t   *testing.T
	Own *bun.DB
	// Connection is crm, or "" for Sluice's own database.
	Connection string
	Datasets   *dataset.Service
	store      *resource.Store
}

// NewSite applies the Connection crm with a URL. For the URL "", the tables are in Sluice's own database. open is nil for postgres.
func NewSite(t *testing.T, driver connection.Driver, open dataset.Opener, url string) *Site {
	t.Helper()
	own := testbed.DatabaseURL(t)
	s := &Site{t: t, Own: testbed.Open(t, own)}
	connections := &connection.Service{DB: s.Own, DatabaseURL: own, Secrets: secret.Store{"SLUICE_SECRET_URL": url}}
	t.Cleanup(connections.Close)
	s.Datasets = &dataset.Service{Connections: connections}
	if open != nil {
		s.Datasets.Drivers = map[connection.Driver]dataset.Opener{driver: open}
	}
	e := engine.New(engine.Config{DB: s.Own, Redis: testbed.Redis(t), Log: testbed.Logger(t)})
	s.store = resource.NewStore(resource.Config{DB: s.Own, Engine: e}, connection.Kind(), s.Datasets.Kind())
	if url != "" {
		s.Connection = "crm"
		_, err := s.Apply("Connection", s.Connection, `{driver: `+string(driver)+`, url: "${secret:URL}"}`)
		require.NoError(t, err)
	}
	return s
}

// Apply applies one resource.
func (s *Site) Apply(kind, name, spec string) ([]resource.Changed, error) {
	return s.store.Apply(s.t.Context(), access.Actor{Name: "ada", Role: access.Admin},
		resource.File{Name: "f.yaml", Content: []byte("kind: " + kind + "\nname: " + name + "\nspec: " + spec)})
}

// Dataset returns a dataset on a table. Its name is always leads.
func (s *Site) Dataset(table, key string, fields ...rule.Field) dataset.Dataset {
	return dataset.Dataset{Name: "leads", Spec: dataset.Spec{Connection: s.Connection, Table: table, Key: key, Fields: fields}}
}

// TryOpen opens a dataset until the test ends.
func (s *Site) TryOpen(d dataset.Dataset, location *time.Location) (dataset.Reader, error) {
	reader, err := s.Datasets.Open(s.t.Context(), s.Own, d, location)
	if err == nil {
		s.t.Cleanup(func() { reader.Close(context.Background()) })
	}
	return reader, err
}

// Open is like TryOpen, but an error fails the test.
func (s *Site) Open(d dataset.Dataset, location *time.Location) dataset.Reader {
	s.t.Helper()
	reader, err := s.TryOpen(d, location)
	require.NoError(s.t, err)
	return reader
}

// Where returns the query for one test. Its dates are in Shanghai's zone.
func (s *Site) Where(reader dataset.Reader, field, operator string, value any) dataset.Query {
	s.t.Helper()
	raw, err := json.Marshal(value)
	require.NoError(s.t, err)
	where, err := rule.Resolve(rule.Node{Field: field, Operator: operator, Value: raw}, reader.Fields(), rule.Clock{Zone: Shanghai()})
	require.NoError(s.t, err)
	return dataset.Query{Where: where}
}

// Shanghai is a zone that is never UTC.
func Shanghai() *time.Location {
	location, _ := zone.Name("Asia/Shanghai").Load() // it is embedded
	return location
}

// Scan returns the keys, sorted, with ∅ for NULL. Each is followed by its record, if the query asks for that.
func (s *Site) Scan(reader dataset.Reader, query dataset.Query) (rows []string) {
	s.t.Helper()
	require.NoError(s.t, reader.Scan(s.t.Context(), query, func(row dataset.Row) error {
		if row.Key == nil {
			row.Key = []byte("∅")
		}
		rows = append(rows, string(row.Key)+string(row.Record))
		return nil
	}))
	slices.Sort(rows)
	return rows
}

// Rows returns the rows that the table for Check must hold, in the columns that their JSON has, except tags. The column big
// holds 64-bit integers.
func Rows() []ruletest.Row { return ruletest.Rows(3, 80) }

// Check is the conformance suite.
func (s *Site) Check(table string) {
	encoded, err := json.Marshal(Rows())
	require.NoError(s.t, err)
	testbed.Exec(s.t, s.Own, `
		insert into member_tag select 'leads', id, unnest(tags), audience
			from json_to_recordset(?0) as r (id text, tags text[]), unnest('{one, two}'::text[]) audience
		union all select 'other', id, 'a', 'one' from json_to_recordset(?0) as r (id text)`, string(encoded))
	d := s.Dataset(table, "id", ruletest.Fields()...)
	s.checkRecords(s.Open(d, Shanghai()))
	s.checkNarrowing(s.Open(d, time.UTC))
	s.checkLargeKeys(s.Open(s.Dataset(table, "big", ruletest.Fields()...), time.UTC))
	s.checkRules(d)
}

func (s *Site) checkRules(d dataset.Dataset) {
	readers := map[string]dataset.Reader{}
	ruletest.Check(s.t, Rows(), func(tree rule.Node, clock rule.Clock) (keys []string, err error) {
		name := clock.Zone.String()
		if readers[name] == nil {
			readers[name] = s.Open(d, clock.Zone)
		}
		where, err := rule.Resolve(tree, readers[name].Fields(), clock)
		if err != nil {
			return nil, err
		}
		err = readers[name].Scan(s.t.Context(), dataset.Query{Where: where}, func(row dataset.Row) error {
			keys = append(keys, string(row.Key))
			return nil
		})
		return keys, err
	})
}

func (s *Site) checkRecords(reader dataset.Reader) {
	records := map[string]map[string]any{}
	require.NoError(s.t, reader.Scan(s.t.Context(), dataset.Query{Records: true}, func(row dataset.Row) error {
		var record map[string]any
		decoder := json.NewDecoder(bytes.NewReader(row.Record))
		decoder.UseNumber()
		err := decoder.Decode(&record)
		records[string(row.Key)] = record
		return err
	}))
	require.Len(s.t, records, len(Rows()))
	for _, row := range Rows() {
		record := records[row.Key]
		require.Len(s.t, record, len(ruletest.Fields()), "%q has %s", row.Key, slices.Sorted(maps.Keys(record)))
		for _, field := range ruletest.Fields() {
			require.True(s.t, same(row.Values[field.Name], record[field.Name]), "%s of %q is %#v, not %#v", field.Name, row.Key, record[field.Name], row.Values[field.Name])
		}
	}
}

// same compares two values, and lets a driver spell a number or an instant in its own way.
func same(stored, read any) bool {
	switch stored := stored.(type) {
	case json.Number:
		number, ok := read.(json.Number)
		return ok && decimal.RequireFromString(string(stored)).Equal(decimal.RequireFromString(string(number)))
	case time.Time:
		text, _ := read.(string)
		instant, err := time.Parse(time.RFC3339, text)
		return err == nil && instant.Equal(stored)
	case []string:
		items, ok := read.([]any)
		return ok && slices.EqualFunc(stored, items, func(a string, b any) bool { return a == b })
	default:
		return stored == read
	}
}

func (s *Site) checkNarrowing(reader dataset.Reader) {
	var asked, near []string
	for _, row := range Rows() {
		if len(asked) < 40 {
			asked = append(asked, row.Key)
		} else {
			near = append(near, row.Key+" ", string(bytes.ToUpper([]byte(row.Key)))+"%")
		}
	}
	assert.ElementsMatch(s.t, asked, s.Scan(reader, dataset.Query{Keys: slices.Concat(asked, near)}))
	assert.Empty(s.t, s.Scan(reader, dataset.Query{Keys: []string{}}))
	assert.Len(s.t, s.Scan(reader, dataset.Query{Limit: 7, Records: true}), 7)

	enough := errors.New("enough")
	require.ErrorIs(s.t, reader.Scan(s.t.Context(), dataset.Query{}, func(dataset.Row) error { return enough }), enough)
	assert.Len(s.t, s.Scan(reader, dataset.Query{}), len(Rows()), "after a scan that was ended early")

	compiled := reader.Compile(s.Where(reader, "name", "=", "needle"))
	assert.Contains(s.t, compiled.Text, "name")
	assert.NotNil(s.t, compiled.Args, "it is a list in JSON")
}

// checkLargeKeys checks neighbouring keys that a float64 cannot tell apart.
func (s *Site) checkLargeKeys(reader dataset.Reader) {
	const odd = "9007199254740993"
	var all, odds []string
	for _, row := range Rows() {
		key := "∅"
		if number, ok := row.Values["big"].(json.Number); ok {
			key = number.String()
		}
		if all = append(all, key); key == odd {
			odds = append(odds, key)
		}
	}
	require.Subset(s.t, all, []string{odd, "9007199254740992", "∅"})
	assert.ElementsMatch(s.t, all, s.Scan(reader, dataset.Query{}))
	assert.Equal(s.t, odds, s.Scan(reader, dataset.Query{Keys: []string{odd}}))
}
