package prune_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/prune"
	"github.com/sluice/sluice/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestOldEnqueuesBecomeDailyTotals(t *testing.T) {
	t.Parallel()
	db := testbed.DB(t)
	testbed.Exec(t, db, `
		insert into sluice.task (id, type) values ('waiting', 'mail');
		insert into sluice.audit_log (actor, action, target, detail, create_datetime) values
			('app', 'task.enqueue', 'waiting', 'mail', '2025-03-01 00:00Z'), ('app', 'task.enqueue', 'a', null, '2025-03-01 01:00Z');
		insert into sluice.audit_log (actor, action, target, detail, create_datetime)
		select 'app', 'task.enqueue', n, 'mail', timestamptz '2025-03-01 02:00Z' + n * interval '1 s' from generate_series(0, 5999) n;
		insert into sluice.audit_log (actor, action, target, detail, create_datetime) values
			('ada', 'task.cancel', '7', null, '2025-03-01 05:00Z'), ('ada', 'task.enqueue', 'b', 'mail', '2025-03-01 06:00Z'),
			('app', 'task.enqueue', 'c', 'sms', '2025-03-01 07:00Z'), ('app', 'task.enqueue', 'd', 'mail', '2025-03-02 00:00Z'),
			('app', 'task.enqueue', 'recent', 'mail', '2025-03-02 12:00Z')`)
	pruned := func() []string {
		_, err := (&prune.Pruner{DB: db, Retention: 24 * time.Hour}).Once(t.Context(), time.Date(2025, 3, 3, 6, 0, 0, 0, time.UTC))
		require.NoError(t, err)
		return testbed.Value[[]string](t, db, `
			select concat_ws(' ', to_char(create_datetime at time zone 'UTC', 'DD HH24:MI'), actor, action, target, count)
			from sluice.audit_log order by id limit 10`)
	}
	want := []string{
		"01 00:00 app task.enqueue waiting",
		"01 01:00 app task.enqueue enqueue 1",
		"01 02:00 app task.enqueue enqueue/mail 6000",
		"01 05:00 ada task.cancel 7",
		"01 06:00 ada task.enqueue enqueue/mail 1",
		"01 07:00 app task.enqueue enqueue/sms 1",
		"02 00:00 app task.enqueue enqueue/mail 1",
		"02 12:00 app task.enqueue recent",
	}
	assert.Equal(t, want, pruned())
	assert.Equal(t, want, pruned(), "a total is not counted again")

	testbed.Exec(t, db, `delete from sluice.task`)
	assert.Equal(t, append([]string{want[1], "01 00:00 app task.enqueue enqueue/mail 6001"}, want[3:]...), pruned())
}
