package dataset_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/testbed"
)

func TestADatasetIsGrantedWhatItsViewReads(t *testing.T) {
	t.Parallel()
	f := newFixture(t, false, `
		create schema crm; create table ids as select 7 as id; create table unused ();
		create function all_ids() returns setof int language plpgsql as $$ begin return query execute 'table ' || 'ids'; end $$;
		create view crm.leads as select all_ids() as id`)
	assert.Equal(t, []string{"7"}, f.Scan(f.Open(f.Dataset("crm.leads", "id"), shanghai), dataset.Query{}))
	assert.True(t, testbed.Value[bool](t, f.Own, `select relacl is null from pg_class where relname = 'unused'`))
}
