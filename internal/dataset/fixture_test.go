package dataset_test

import (
	"context"
	"encoding/json"
	"flag"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/connection"
	"github.com/sluice/sluice/internal/dataset"
	"github.com/sluice/sluice/internal/resource"
	"github.com/sluice/sluice/internal/rule"
	"github.com/sluice/sluice/internal/secret"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/zone"
	"github.com/sluice/sluice/worker/engine"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.checks", "600") // the command line may ask for more
	testbed.Main(m)
}

var shanghai, _ = zone.Name("Asia/Shanghai").Load()

// fixture is Sluice's database, and the one that has the user's tables: the same, or that of a Connection.
type fixture struct {
	t          *testing.T
	own, data  *bun.DB
	connection string
	datasets   *dataset.Service
	store      *resource.Store
}

func newFixture(t *testing.T, connectionName, schema string) *fixture {
	t.Helper()
	url := testbed.DatabaseURL(t)
	f := &fixture{t: t, own: testbed.Open(t, url), connection: connectionName}
	connections := &connection.Service{DB: f.own, DatabaseURL: url, Secrets: secret.Store{}}
	t.Cleanup(connections.Close)
	f.data, f.datasets = f.own, &dataset.Service{Connections: connections}
	e := engine.New(engine.Config{DB: f.own, Redis: testbed.Redis(t), Log: testbed.Logger(t)})
	f.store = resource.NewStore(e, zone.Default, connection.Kind(), f.datasets.Kind())
	if connectionName != "" {
		other := testbed.EmptyDatabaseURL(t)
		f.data, connections.Secrets["SLUICE_SECRET_URL"] = testbed.Open(t, other), other
		_, err := f.apply("Connection", connectionName, `{driver: postgres, url: "${secret:URL}"}`)
		require.NoError(t, err)
	}
	_, err := f.data.DB.ExecContext(t.Context(), schema) // past bun, which would read a ? in a name
	require.NoError(t, err)
	return f
}

func onBoth(t *testing.T, schema string, test func(*testing.T, *fixture)) {
	t.Helper()
	for name, connectionName := range map[string]string{"own database": "", "connection": "crm"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newFixture(t, connectionName, schema))
		})
	}
}

func (f *fixture) apply(kind, name, spec string) ([]resource.Changed, error) {
	return f.store.Apply(f.t.Context(), access.Actor{Name: "ada", Role: access.Admin},
		resource.File{Name: "f.yaml", Content: []byte("kind: " + kind + "\nname: " + name + "\nspec: " + spec)})
}

// dataset is always named leads.
func (f *fixture) dataset(table, key string, fields ...rule.Field) dataset.Dataset {
	return dataset.Dataset{Name: "leads", Spec: dataset.Spec{Connection: f.connection, Table: table, Key: key, Fields: fields}}
}

func (f *fixture) open(d dataset.Dataset, location *time.Location) dataset.Reader {
	f.t.Helper()
	reader, err := f.datasets.Open(f.t.Context(), f.own, d, location)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { reader.Close(context.Background()) })
	return reader
}

func (f *fixture) where(reader dataset.Reader, field, operator string, value any) dataset.Query {
	f.t.Helper()
	raw, err := json.Marshal(value)
	require.NoError(f.t, err)
	where, err := rule.Resolve(rule.Node{Field: field, Operator: operator, Value: raw}, reader.Fields(), rule.Clock{Zone: shanghai})
	require.NoError(f.t, err)
	return dataset.Query{Where: where}
}

// scan returns the keys, sorted, with ∅ for NULL. Each is followed by its record, if the query asks for that.
func (f *fixture) scan(reader dataset.Reader, query dataset.Query) (rows []string) {
	f.t.Helper()
	require.NoError(f.t, reader.Scan(f.t.Context(), query, func(row dataset.Row) error {
		if row.Key == nil {
			row.Key = []byte("∅")
		}
		rows = append(rows, string(row.Key)+string(row.Record))
		return nil
	}))
	slices.Sort(rows)
	return rows
}
