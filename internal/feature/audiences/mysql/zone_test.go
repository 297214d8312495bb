package mysql_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/testbed"
)

func TestAViewThatConvertsATimestampNeedsZoneTablesWhereTheClocksChange(t *testing.T) {
	t.Parallel()
	// The clocks of Winnipeg showed 01:30 at both the first two instants.
	f := fixtureOf(t, databaseAt(t, testbed.MySQLURL(t), `
		create table orders (id int, paid timestamp(1) null);
		insert into orders values (1, '2025-11-02 06:30:00.5'), (2, '2025-11-02 07:30:00.5'), (3, null);
		create view passed as select id, paid from orders; create view hourly as select id, paid, hour(paid) as hour from orders;
		create view today as select id, curdate() as day from orders`))
	winnipeg, err := time.LoadLocation("America/Winnipeg")
	require.NoError(t, err)
	records := dataset.Query{Records: true, Keys: []string{"1", "2"}}

	for _, table := range []string{"orders", "passed"} {
		assert.Contains(t, f.Scan(f.Open(f.Dataset(table, "id"), winnipeg), records)[0], "2025-11-02T01:30:00.5-05:00")
	}
	assert.Equal(t, "1", f.matches(f.Open(f.Dataset("hourly", "id"), shanghai), "hour", "=", 14))
	_, err = f.TryOpen(f.Dataset("hourly", "id"), winnipeg)
	require.ErrorContains(t, err, "TIMESTAMP column orders.paid through the view hourly, and the server does not know the zone America/Winnipeg")
	_, err = f.TryOpen(f.Dataset("today", "id"), time.FixedZone("Kiritimati", 14*3600))
	require.ErrorContains(t, err, "uses the present time through the view today")

	f.exec(`insert into mysql.time_zone values (null, 'N'); set @id = last_insert_id();
		insert into mysql.time_zone_transition_type values (@id, 0, -21600, 0, 'CST'), (@id, 1, -18000, 1, 'CDT');
		insert into mysql.time_zone_transition values (@id, 1741507200, 1), (@id, 1762066800, 0);
		insert into mysql.time_zone_name values ('America/Winnipeg', @id)`)
	reader := f.Open(f.Dataset("hourly", "id"), winnipeg)
	assert.Equal(t, "1 2", f.matches(reader, "hour", "=", 1))
	assert.Equal(t, "1", f.matches(reader, "paid", "<", "2025-11-02T07:00:00Z"))
	found := f.Scan(reader, records)
	assert.Contains(t, found[0], "2025-11-02T01:30:00.5-05:00")
	assert.Contains(t, found[1], "2025-11-02T01:30:00.5-06:00")
	assert.Contains(t, f.Scan(f.Open(f.Dataset("hourly", "paid"), winnipeg), dataset.Query{}), "2025-11-02 06:30:00.5", "a key is the same in every zone")
}
