package mysql_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/feature/audiences/mysql"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/testbed"
)

func TestGreetNamesTheServer(t *testing.T) {
	t.Parallel()
	server, err := connection.GreetMySQL(t.Context(), newDatabase(t, "do 0").url)
	require.NoError(t, err)
	assert.Regexp(t, `^(MariaDB|MySQL) \d+\.\d+\.\d+$`, server)
}

func TestWhatDoesNotFitIsRefusedByName(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, `create table leads (id int, seen date, raw blob, spot point); create table inbox (id int); create table hidden (id int)`)
	user := db.name()
	db.exec(fmt.Sprintf(`create user %s identified by 'pw'; grant select (id) on leads to %[1]s; grant insert on inbox to %[1]s`, user))
	for _, test := range []struct {
		url, table, key string
		field           rule.Field
		kind            fault.Kind
		want            string
	}{
		{db.url, "laeds", "id", rule.Field{}, fault.NotFound, "no table or view laeds"},
		{db.url, "no.leads", "id", rule.Field{}, fault.NotFound, "no table or view no.leads"},
		{db.url, "leads", "di", rule.Field{}, fault.Invalid, "leads has no column di: it has id, seen, raw, spot"},
		{db.url, "leads", "spot", rule.Field{}, fault.Invalid, "spot holds a point, which cannot be a key"},
		{db.url, "leads", "id", rule.Field{Name: "id.x", Type: rule.String}, fault.Invalid, "no column id.x"},
		{db.url, "leads", "id", rule.Field{Name: "seen", Type: rule.Number}, fault.Invalid, "seen holds a date, which cannot be read as a number"},
		{db.url + "x", "leads", "id", rule.Field{}, fault.Invalid, "Unknown database"},
		{db.urlOf(user + ":hunter2"), "leads", "id", rule.Field{}, fault.Invalid, "Access denied for user '" + user},
		{db.urlOf(user + ":pw"), "leads", "seen", rule.Field{}, fault.Invalid, "no column seen: it has id"},
		{db.urlOf(user + ":pw"), "inbox", "id", rule.Field{}, fault.Forbidden, "may not read inbox"},
		{db.urlOf(user + ":pw"), "hidden", "id", rule.Field{}, fault.NotFound, "no table or view hidden that the user may read"},
	} {
		spec := dataset.Spec{Table: test.table, Key: test.key, Fields: []rule.Field{test.field}}
		_, err := mysql.Open(t.Context(), test.url, dataset.Dataset{Spec: spec}, shanghai)
		require.ErrorContains(t, err, test.want)
		assert.Equal(t, test.kind, fault.KindOf(err), test.want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

// endless is a view of a billion rows. With a fourth table, MySQL would hash that many before it sent one.
const endless = `create view endless as select a.id from leads a, leads b, leads c`

func TestTheSnapshotOutlastsAScanThatEndsEarly(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, numbered("1000")+endless)
	f := fixtureOf(t, db)
	reader := f.Open(f.Dataset("endless", "id"), shanghai)
	db.exec(`delete from leads`)
	enough := errors.New("enough")
	require.ErrorIs(t, reader.Scan(t.Context(), dataset.Query{}, func(dataset.Row) error { return enough }), enough)
	assert.Len(t, f.Scan(reader, dataset.Query{Limit: 5}), 5)
}

// busy is a view whose scan works for hours and sends nothing, so only a KILL ends it.
const busy = `create view busy as select a.id, a.hot from leads a, leads b, leads c, leads d where a.id + b.id + c.id + d.id = 0`

func TestCancellingStopsTheQuery(t *testing.T) {
	t.Parallel()
	f := newFixture(t, numbered("1000")+busy)
	reader, ended := f.Open(f.Dataset("busy", "id"), shanghai), make(chan error, 1)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	query := f.Where(reader, "id", ">", 0)
	go func() { ended <- reader.Scan(ctx, query, func(dataset.Row) error { return nil }) }()
	testbed.Until(t, "the query runs", func() bool { return f.running() == 1 })
	cancel()
	require.ErrorIs(t, testbed.Receive(t, ended), context.Canceled)
	testbed.Until(t, "the query has stopped", func() bool { return f.running() == 0 })
}

func TestCancellingStopsAQueryThatWaitsForALock(t *testing.T) {
	t.Parallel()
	f := newFixture(t, numbered("10"))
	reader, ended := f.Open(f.Dataset("leads", "id"), shanghai), make(chan error, 1)
	holder, err := f.Conn(t.Context())
	require.NoError(t, err)
	defer holder.Close()
	_, err = holder.ExecContext(t.Context(), `lock tables leads write`)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() { ended <- reader.Scan(ctx, dataset.Query{}, func(dataset.Row) error { return nil }) }()
	testbed.Until(t, "the query waits", func() bool { return f.running() == 1 })
	cancel()
	require.ErrorIs(t, testbed.Receive(t, ended), context.Canceled)
	testbed.Until(t, "the query has stopped", func() bool { return f.running() == 0 })
}

func TestAScanThatTheServerEndsIsNotTakenForWhole(t *testing.T) {
	t.Parallel()
	f := newFixture(t, numbered("1000")+endless)
	for _, kill := range []string{"kill query ", "kill connection "} {
		reader, killed := f.Open(f.Dataset("endless", "id"), shanghai), false
		err := reader.Scan(t.Context(), dataset.Query{}, func(dataset.Row) error {
			if !killed {
				var id string
				require.NoError(t, f.QueryRowContext(t.Context(), `select id from `+scans).Scan(&id))
				f.exec(kill + id)
				killed = true
			}
			return nil
		})
		require.ErrorContains(t, err, "read `endless`")
		assert.Equal(t, fault.Unavailable, fault.KindOf(err), kill)
	}
}

func TestAUserMayHaveItsRightsFromARole(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, numbered("1"))
	user, to := db.name(), "to"
	if server, _ := connection.GreetMySQL(t.Context(), db.url); strings.HasPrefix(server, "MariaDB") {
		to = "for"
	}
	db.exec(fmt.Sprintf(`create user %s identified by 'pw'; create role r%[1]s; grant select on leads to r%[1]s; grant r%[1]s to %[1]s;
		set default role r%[1]s %s %[1]s`, user, to))
	db.url = db.urlOf(user + ":pw")
	f := fixtureOf(t, db)
	assert.Equal(t, []string{`1{"id":1,"name":"lead 1","hot":true}`}, f.Scan(f.Open(f.Dataset("leads", "id"), shanghai), dataset.Query{Records: true}))
}

func TestTablesWhoseNamesDifferInCaseAreApart(t *testing.T) {
	t.Parallel()
	f := newFixture(t, `create table leads (id int, a int); insert into leads values (1, 2); create table Leads (id int, b int)`)
	assert.Equal(t, []string{`1{"id":1,"a":2}`}, f.Scan(f.Open(f.Dataset("leads", "id"), shanghai), dataset.Query{Records: true}))
	_, err := f.TryOpen(f.Dataset("LEADS", "id"), shanghai)
	require.ErrorContains(t, err, "no table or view LEADS")
}

func TestMoreValuesThanAStatementHasPlaceholders(t *testing.T) {
	t.Parallel()
	f := newFixture(t, numbered("60000")+`alter table leads add key (name)`)
	ids, names := make([]string, 100_000), make([]string, 100_000)
	for i := range ids {
		ids[i], names[i] = fmt.Sprint(i+1), fmt.Sprint("lead ", i+1)
	}
	for key, keys := range map[string][]string{"id": ids, "name": names} {
		reader := f.Open(f.Dataset("leads", key), shanghai)
		assert.Len(t, f.Scan(reader, dataset.Query{Keys: append(keys, keys[0])}), 60_000)
		assert.Len(t, f.Scan(reader, dataset.Query{Keys: keys, Limit: 25_000}), 25_000)

		// As for a rule that also tests tags: each value is in the query twice.
		query, passed := f.Where(reader, key, "in", keys[:49_999]), 0
		query.Probes = []rule.Condition{query.Where}
		require.NoError(t, reader.Scan(t.Context(), query, func(row dataset.Row) error {
			require.True(t, row.Probes[0])
			passed++
			return nil
		}))
		assert.Equal(t, 49_999, passed)
	}
}

func TestTheServersDefaultsChangeNothing(t *testing.T) {
	t.Parallel()
	if os.Getenv("SLUICE_TEST_MYSQL_URL") != "" {
		t.Skip("it starts a MariaDB of its own")
	}
	server, err := testbed.StartMariaDB("--default-time-zone=-03:30", "--character-set-server=latin1", "--transaction-isolation=READ-COMMITTED")
	require.NoError(t, err)
	db := databaseOn(t, server, conformanceTable("utf8mb4_general_ci")+`; create table small (id int); insert into small values (1);
		create view wide as select seq as id, repeat('x', 1000) as filling from seq_1_to_30000;
		set global sql_mode = 'oracle,no_backslash_escapes,empty_string_is_null,high_not_precedence,pad_char_to_full_length,traditional',
			global sql_select_limit = 1, global default_regex_flags = 'extended'`)
	checkConformance(t, db)

	f := fixtureOf(t, db)
	db.exec(`set global wait_timeout = 1, global net_write_timeout = 1, global idle_transaction_timeout = 1, global idle_readonly_transaction_timeout = 1`)
	idle, slow, rows := f.Open(f.Dataset("small", "id"), shanghai), f.Open(f.Dataset("wide", "id"), shanghai), 0
	db.exec(`delete from small`)
	require.NoError(t, slow.Scan(t.Context(), dataset.Query{Records: true}, func(dataset.Row) error {
		if rows++; rows == 1 {
			testbed.Until(t, "the scan has waited past the time-outs", func() (waited bool) {
				require.NoError(t, db.QueryRowContext(t.Context(),
					`select coalesce(max(time), 9) > 2 from information_schema.processlist where info like '/* sluice%'`).Scan(&waited))
				return waited
			})
		}
		return nil
	}))
	assert.Equal(t, 30_000, rows)
	assert.Equal(t, []string{"1"}, f.Scan(idle, dataset.Query{}))
}
