package action_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

func TestAStepIsGrantedATableThatIsMadeAnewBetweenItsCalls(t *testing.T) {
	t.Parallel()
	const table = `drop table if exists sent; create table sent (id serial, key text)`
	sql, db := newSQL(t, table)
	caller := statement(t, sql, `insert into sent (key) values (:key)`)
	for range 2 {
		batch := one()
		require.NoError(t, caller.Call(t.Context(), batch))
		require.NoError(t, batch.Deliveries[0].Err)
		assert.Equal(t, 1, testbed.Value[int](t, db, `select count(*) from sent`))
		testbed.Exec(t, db, table)
	}
}
