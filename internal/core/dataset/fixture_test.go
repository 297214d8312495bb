package dataset_test

import (
	"flag"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/dataset/datasettest"
	"github.com/sluice/sluice/internal/testbed"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.checks", "600") // the command line may ask for more
	testbed.Main(m)
}

var shanghai = datasettest.Shanghai()

// fixture has the user's tables in data: Sluice's database, or that of a Connection.
type fixture struct {
	*datasettest.Site
	data *bun.DB
}

func newFixture(t *testing.T, connected bool, schema string) (f *fixture) {
	t.Helper()
	if connected {
		url := testbed.EmptyDatabaseURL(t)
		f = &fixture{datasettest.NewSite(t, connection.Postgres, nil, url), testbed.Open(t, url)}
	} else {
		f = &fixture{Site: datasettest.NewSite(t, connection.Postgres, nil, "")}
		f.data = f.Own
	}
	_, err := f.data.DB.ExecContext(t.Context(), schema) // past bun, which would read a ? in a name
	require.NoError(t, err)
	return f
}

func onBoth(t *testing.T, schema string, test func(*testing.T, *fixture)) {
	t.Helper()
	for name, connected := range map[string]bool{"own database": false, "connection": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newFixture(t, connected, schema))
		})
	}
}
