package doctor_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/doctor"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestTheDoctorWarnsWhenThePoolsDoNotFit(t *testing.T) {
	t.Parallel()
	site := testbed.NewSite(t)
	d := doctor.Doctor{DatabaseURL: site.DatabaseURL, RedisURL: site.Redis.URL(), PoolSize: connect.DefaultPoolSize, Concurrency: 8}
	pools := func() doctor.Check {
		checks := d.Examine(t.Context()).Checks
		at := slices.IndexFunc(checks, func(c doctor.Check) bool { return c.Name == "pools" })
		require.GreaterOrEqual(t, at, 0, checks)
		return checks[at]
	}
	addWorkers := func(n int) {
		testbed.Exec(t, site.DB, `
			insert into sluice.process (id, role, lease_datetime) select gen_random_uuid(), 'worker', now() + interval '1h' from generate_series(1, ?)`, n)
	}
	testbed.Exec(t, site.DB, `do $$ begin execute format('alter database %I connection limit 80', current_database()); end $$`)
	addWorkers(2)
	assert.Equal(t, doctor.OK, pools().Health)

	addWorkers(1)
	crowded := pools()
	assert.Equal(t, doctor.Warning, crowded.Health)
	assert.Contains(t, crowded.Detail, "3 workers with 26 connections each")
	assert.Contains(t, crowded.Detail, "SLUICE_DATABASE_CONNECTIONS")

	d.PoolSize = connect.MinPoolSize
	assert.Contains(t, pools().Detail, "3 workers with 20 connections each")
}
