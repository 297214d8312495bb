package scripts_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/marktest"
)

func TestAScriptBesideALockedTableReachesComputedTablesAndTakesEffectOnce(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	s.Exec(`create table staging (); create table log_1 (n int); create table source as select 7 as n;
		create function seven() returns int language plpgsql as $$ declare n int; begin execute 'table ' || 'source' into n; return n; end $$`)
	s.Apply(0, marktest.Document("Parameter", "p", "query: select seven()"),
		script("s", `insert into mark (what) values (${param:p}::text); do $$ begin execute 'insert into log_' || 1 || ' values (1)'; end $$`))
	reload, err := s.DB.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	defer func() { require.NoError(t, reload.Rollback()) }()
	testbed.Exec(t, reload, `truncate staging`)

	assert.Equal(t, map[string]int{"statements": 2, "rows": 1}, s.Command(0, "run", "script/s").Counters)
	assert.Equal(t, []string{"7"}, s.Marks())
	assert.Equal(t, []string{"1"}, s.Texts(`select n::text from log_1`))
	assert.Equal(t, []string{"true"}, s.Texts(`select (relacl is null)::text from pg_class where relname = 'staging'`))
}
