package action_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/actions/actiontest"
	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/action"
	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/secret"
	"github.com/sluice/sluice/internal/platform/zone"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/worker/engine"
)

// crm is a MySQL database, and the Connection of that name.
type crm struct {
	t       *testing.T
	db      *sql.DB
	action  actions.Action
	secrets secret.Store
}

func newCRM(t *testing.T, schema string) *crm {
	t.Helper()
	return crmAt(t, testbed.MySQLURL(t), schema)
}

func crmAt(t *testing.T, url, schema string) *crm {
	t.Helper()
	connections := &connection.Service{DB: testbed.DB(t), Secrets: secret.Store{"SLUICE_SECRET_URL": url}}
	t.Cleanup(connections.Close)
	e := engine.New(engine.Config{DB: connections.DB, Redis: testbed.Redis(t), Log: testbed.Logger(t)})
	store := resource.NewStore(resource.Config{DB: connections.DB, Engine: e}, connection.Kind())
	_, err := store.Apply(t.Context(), access.Actor{Name: "ada", Role: access.Admin},
		resource.File{Name: "f.yaml", Content: []byte(`{kind: Connection, name: crm, spec: {driver: mysql, url: "${secret:URL}"}}`)})
	require.NoError(t, err)
	c := &crm{t, testbed.OpenMySQL(t, url), action.SQL(connections), connections.Secrets}
	_, err = c.db.ExecContext(t.Context(), schema)
	require.NoError(t, err)
	return c
}

func (c *crm) caller(text string) actions.Caller {
	c.t.Helper()
	with, err := json.Marshal(map[string]string{"connection": "crm", "sql": text})
	require.NoError(c.t, err)
	caller, err := c.action.Configure(with)
	require.NoError(c.t, err)
	return caller
}

func (c *crm) deliver(text string, batch *actions.Batch) (reply string) {
	c.t.Helper()
	require.NoError(c.t, c.caller(text).Call(c.t.Context(), batch))
	require.NoError(c.t, batch.Deliveries[0].Err, text)
	return batch.Deliveries[0].Reply
}

func (c *crm) texts(query string) (texts []string) {
	c.t.Helper()
	rows, err := c.db.QueryContext(c.t.Context(), query)
	require.NoError(c.t, err)
	defer rows.Close()
	for rows.Next() {
		var text string
		require.NoError(c.t, rows.Scan(&text))
		texts = append(texts, text)
	}
	require.NoError(c.t, rows.Err())
	return texts
}

func TestSlowSQLConformsOnMySQL(t *testing.T) {
	t.Parallel()
	actiontest.Run(t, func(t *testing.T) actiontest.Subject {
		c := newCRM(t, "create table sent (id varchar(50) primary key, `key` text, note text, record text)")
		return actiontest.Subject{
			Action: c.action, With: `{"connection": "crm", "sql": "replace into sent values (:id, :key, :record.note, :record)"}`,
			Effect:  func(d *actions.Delivery) string { return d.Key + d.Key + string(d.Record) },
			Effects: func() []string { return c.texts("select concat(`key`, note, record) from sent") },
			Stall: func() {
				tx, err := c.db.BeginTx(t.Context(), nil)
				require.NoError(t, err)
				_, err = tx.ExecContext(t.Context(), `delete from sent`) // which locks the gap
				require.NoError(t, err)
			},
		}
	})
}

func TestSlowKeysAboveTwoToThe53CompareExactlyOnMySQL(t *testing.T) {
	t.Parallel()
	c := newCRM(t, `create table lead (id bigint primary key, plain bigint unsigned, wide decimal(30), code varchar(30), hits int default 0);
		insert into lead (id, plain, wide, code) select seq, seq, seq, seq from seq_9007199254740992_to_9007199254740994`)
	batch := one()
	batch.Deliveries[0].Key = "9007199254740993"
	for _, test := range []string{
		"id = :key", "plain = :key", "wide = :key", "code = :key", "plain in (:key, 1)", "wide between cast(:key as decimal(65)) and cast(:key as decimal(65))",
		"id + 0 = :key",
		"plain = :record.big", "wide = :record.big + 0",
	} {
		assert.Equal(t, "UPDATE 1", c.deliver("update lead set hits = hits + 1 where "+test, batch), test)
	}
	assert.Equal(t, []string{"9007199254740993"}, c.texts(`select id from lead where hits > 0`))
}

func TestSlowValuesKeepTheirTypesAndTheRunsZoneOnMySQL(t *testing.T) {
	t.Parallel()
	c := newCRM(t, `create table sent (sum text, none text, blank text, wall datetime, instant timestamp, seen datetime(6), list json, flag bool, k text)`)
	for name, walls := range map[zone.Name]string{
		"Asia/Shanghai": "2025-03-01 17:00:00|1740819600|2025-07-01 08:00:00.500000", "Asia/Kolkata": "2025-03-01 14:30:00|1740819600|2025-07-01 05:30:00.500000",
	} {
		location, err := name.Load()
		require.NoError(t, err)
		batch := one()
		batch.Deliveries[0].Time = batch.Deliveries[0].Time.In(location)
		batch.Ext = []byte(`{"price": 12345678901234567890.1, "small": 1e-3, "blank": "", "seen": "2025-07-01T00:00:00.5Z", "list": [1], "flag": true}`)
		c.deliver(`insert into sent values (:ext.price + :ext.small, :record.none, :ext.blank, :timestamp, :timestamp, timestamp(:ext.seen), :ext.list, :ext.flag, :ext.seen)`, batch)
		assert.Equal(t, []string{"12345678901234567890.101|1||" + walls + "|[1]|1|2025-07-01T00:00:00.5Z"},
			c.texts(`delete from sent returning concat_ws('|', sum, none is null, blank, wall, unix_timestamp(instant), seen, list, flag, k)`))

		assert.Equal(t, "INSERT 1", c.deliver(`insert into sent (wall) select :timestamp from dual where cast(:ext.seen as datetime) = '`+walls[31:50]+`'`, batch))
		require.NoError(t, c.caller(`update sent set seen = :ext.seen`).Call(t.Context(), batch))
		assert.Regexp(t, `^permanent: .*Incorrect datetime value.*put timestamp\(`, verdict(batch.Deliveries[0].Err))
		c.deliver(`delete from sent`, one())
	}
}

func TestSlowAProceduresSettingsReachNoLaterCall(t *testing.T) {
	t.Parallel()
	c := newCRM(t, `create table sent (at datetime); create procedure careless() set time_zone = '+05:00'`)
	batch := one()
	batch.Deliveries[0].Time = batch.Deliveries[0].Time.UTC()
	c.deliver(`call careless()`, batch)
	c.deliver(`insert into sent values (from_unixtime(3600))`, batch)
	assert.Equal(t, []string{"1970-01-01 01:00:00"}, c.texts(`select at from sent`))
}

func TestSlowAServersOwnModeDoesNotChangeHowQuotesAreRead(t *testing.T) {
	t.Parallel()
	server, err := testbed.StartMariaDB("--sql-mode=ANSI,NO_BACKSLASH_ESCAPES,EMPTY_STRING_IS_NULL,STRICT_ALL_TABLES", "--autocommit=0", "--completion-type=RELEASE")
	require.NoError(t, err)
	c := crmAt(t, server+"mysql", `create table sent (a text, b text)`)
	batch := one()
	batch.Ext = []byte(`{"blank": ""}`)
	c.deliver(`insert into sent values ('\':key', concat("a" || :key, :ext.blank))`, batch)
	assert.Equal(t, []string{"':key a1"}, c.texts(`select concat(a, ' ', b) from sent`))
}

func TestSlowEachMemberHasItsOwnOutcomeOnMySQL(t *testing.T) {
	t.Parallel()
	c := newCRM(t, `create table sent (n int check (n > 1)); create table note (n int);
		create procedure busy() signal sqlstate '40001' set mysql_errno = 1213, message_text = 'Deadlock';
		create procedure careless(n int) begin start transaction; insert into note values (n); insert into sent values (n); end`)
	for text, want := range map[string][2]string{
		`insert into sent values (:sequence)`: {"permanent: .*CONSTRAINT", "delivered"},
		`insert into sent values (2 + :key)`:  {"delivered", "permanent: .*incorrect"},
		`call careless(:sequence)`:            {"permanent: .*CONSTRAINT", "delivered"},
		`call busy()`:                         {"retry: .*Deadlock", "retry"},
		`selec 1`:                             {"broken: .*SQL syntax", "broken"},
		`delete from nope`:                    {"broken: .*nope' doesn't exist", "broken"},
		`kill connection_id()`:                {"retry", "retry"},
	} {
		batch := actiontest.Batch(actiontest.Deliveries()[:2]...)
		require.NoError(t, c.caller(text).Call(t.Context(), batch))
		for i, delivery := range batch.Deliveries {
			assert.Regexp(t, "^"+want[i], verdict(delivery.Err), text)
		}
	}
	assert.Equal(t, []string{"2"}, c.texts(`select n from note`))

	c.secrets["SLUICE_SECRET_URL"] = strings.Replace(c.secrets["SLUICE_SECRET_URL"], testbed.MySQLPassword, "made-up", 1)
	refusal := verdict(c.caller(`select 1`).Call(t.Context(), one()))
	assert.Regexp(t, "connection/crm: .*Access denied for user 'sluice'", refusal)
	assert.NotContains(t, refusal, "made-up")
}

func TestSlowAStatementThatIsGivenUpOnEndsOnMySQL(t *testing.T) {
	t.Parallel()
	c := newCRM(t, `create table sent (n int)`)
	const endless = `select benchmark(1e12, md5(:key))` // unlike SLEEP, it does not notice that its client has gone
	running := func() bool {
		return len(c.texts(`select id from information_schema.processlist where db = database() and info like '%benchmark(1e1_,%' and id <> connection_id()`)) > 0
	}
	for _, text := range []string{endless, `insert into sent ` + endless} {
		caller, batch, returned := c.caller(text), one(), make(chan error, 1)
		ctx, cancel := context.WithCancel(t.Context())
		go func() { returned <- caller.Call(ctx, batch) }()
		testbed.Until(t, "it runs", running)
		cancel()
		require.NoError(t, testbed.Receive(t, returned))
		assert.Regexp(t, "^retry", verdict(batch.Deliveries[0].Err))
		testbed.Until(t, "it has ended", func() bool { return !running() })
	}
	assert.Equal(t, "SELECT 0", c.deliver(`select * from sent`, one()))
}

func TestSlowAStatementThatIsCutOffIsNotRetriedWhereItsWritesMayHaveStayed(t *testing.T) {
	t.Parallel()
	url := testbed.MySQLURL(t)
	name := url[strings.LastIndex(url, "/")+1:]
	other := testbed.MySQLURL(t)
	other = other[strings.LastIndex(other, "/")+1:]
	c := crmAt(t, url, strings.NewReplacer("$DB", name, "$OTHER", other).Replace(`
		create table safe (n int); create table old (n int) engine MyISAM;
		create table $OTHER.audited (n int); create trigger $OTHER.audit after insert on $OTHER.audited for each row insert into $DB.old values (0);
		create user $DB identified by 'pw'; grant insert on $OTHER.* to $DB`))
	cutOff := func(table string) string {
		var thread []string
		caller, batch, returned := c.caller(`insert into `+table+` select sleep(600) from dual where :sequence > 0`), one(), make(chan error, 1)
		go func() { returned <- caller.Call(t.Context(), batch) }()
		testbed.Until(t, "it runs", func() bool {
			thread = c.texts(`select id from information_schema.processlist where info like 'insert into ` + table + ` %' and state = 'User sleep'`)
			return thread != nil
		})
		c.texts(`kill ` + thread[0])
		require.NoError(t, testbed.Receive(t, returned))
		return verdict(batch.Deliveries[0].Err)
	}
	assert.Regexp(t, "^retry", cutOff(name+".safe"))
	assert.Regexp(t, "^permanent: .*was cut off.* may write to old, a table without transactions", cutOff(name+".old"))
	c.secrets["SLUICE_SECRET_URL"] = "mysql://" + name + ":pw" + url[strings.LastIndex(url, "@"):strings.LastIndex(url, "/")+1] + other
	assert.Regexp(t, "^permanent: .*was cut off.* without the right TRIGGER", cutOff(other+".audited"))
}
