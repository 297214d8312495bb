package mysqlcatalog_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/connection/mysqlcatalog"
	"github.com/sluice/sluice/internal/core/statement"
	"github.com/sluice/sluice/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// newDatabase returns its URL and its name, for which the schema has $DB.
func newDatabase(t *testing.T, schema string) (url, name string) {
	t.Helper()
	url = testbed.MySQLURL(t)
	name = url[strings.LastIndex(url, "/")+1:]
	_, err := testbed.OpenMySQL(t, url).ExecContext(t.Context(), strings.ReplaceAll(schema, "$DB", name))
	require.NoError(t, err)
	return url, name
}

// findings returns a function that says what a new catalog finds in the first of a script's statements where it finds anything.
func findings(t *testing.T, url string, find func(c *mysqlcatalog.Catalog, sql string) (string, error)) func(script string) string {
	t.Helper()
	conn, err := testbed.OpenMySQL(t, url).Conn(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, conn.Close()) })
	return func(script string) string {
		catalog, err := mysqlcatalog.Open(t.Context(), conn)
		require.NoError(t, err)
		statements, err := statement.MySQL.Script(script)
		require.NoError(t, err)
		for _, s := range statements {
			found, err := find(catalog, s.SQL)
			if require.NoError(t, err); found != "" {
				return found
			}
		}
		return "nothing"
	}
}

func lastingAt(t *testing.T, url string) func(string) string {
	t.Helper()
	return findings(t, url, func(c *mysqlcatalog.Catalog, sql string) (string, error) {
		lasting, err := c.Irreversible(t.Context(), sql)
		return lasting.Reason(), err
	})
}

func TestSlowWritesThatARollbackLeavesAreFoundWhereverTheyAre(t *testing.T) {
	t.Parallel()
	_, other := newDatabase(t, "create table far (n int) engine Aria; create table `od``d$` (n int) engine MyISAM;"+
		"create function hidden() returns int begin insert into far values (1); return 1; end")
	url, name := newDatabase(t, `
		create table safe (n int); create table old (n int) engine MyISAM; create table heap (n int) engine MEMORY;
		create view masked as select n from old; create view twice as select n from masked;
		create table audited (n int primary key); create trigger audit after update on audited for each row insert old values (new.n);
		create table chained (n int); create trigger chain after delete on chained for each row update audited set n = 1;
		create table reader (n int); create trigger looks before insert on reader for each row set new.n = (select max(n) from old);
		create function note() returns int begin replace into heap values (1); return 1; end;
		create view noting as select note() as n;
		create procedure remote() delete from `+other+`.far; create procedure again() begin call again; call remote; end;
		create function indirect() returns int begin call again(); return 1; end;
		create procedure made() execute immediate 'do 1';
		create table called (n int); create trigger calls before insert on called for each row set new.n = `+other+`.hidden();
		create trigger copies before update on called for each row insert into $DB.safe (n) values (abs(new.n));
		create user $DB identified by 'pw'; grant select, insert, update, delete, execute on $DB.* to $DB; grant trigger on $DB.called to $DB`)
	lasting := lastingAt(t, url)
	for script, want := range map[string]string{
		"insert into `OLD` values (1)":                                 "may write to old, a table without transactions (MyISAM)",
		"update twice set n = 1":                                       "may write through the view masked to old",
		"update audited set n = 2":                                     "through the trigger audit to old",
		"insert into audited values (1) on duplicate key update n = 2": "through the trigger audit to old",
		"delete c from safe join chained c using (n) where n = 1":      "through the trigger audit to old",
		"select note()":                                                "through the function note to heap, a table without transactions (MEMORY)",
		"select * from noting":                                         "through the function note to heap",
		"set @n = /* so */ `indirect` ()":                              "through the procedure remote to far, a table without transactions (Aria)",
		"/*!50000 insert */ " + other + " . `od``d$` values (1)":       "may write to od`d$",
		"use " + other + "; update far set n = 1":                      "may write to far",

		"call made()": "made at run time through the procedure made",

		"insert into audited values (1)":                        "nothing",
		"insert into reader values (1)":                         "nothing",
		"insert into safe select n from masked for update":      "nothing",
		"update safe set n = (select max(n) from old)":          "nothing",
		"delete from safe where n in (select n from heap)":      "nothing",
		"select replace(n, 'a', 'insert into old') from masked": "nothing",
	} {
		assert.Contains(t, lasting(script), want, script)
	}

	lasting = lastingAt(t, "mysql://"+name+":pw"+url[strings.LastIndex(url, "@"):])
	for script, want := range map[string]string{
		"update audited set n = 2":     "the trigger audit, which the Connection's user cannot read without the right TRIGGER",
		"update masked set n = 2":      "without the right SHOW VIEW",
		"do note()":                    "without the right SELECT on mysql.proc",
		"insert into called value (1)": "the trigger calls, which writes to or calls something that the Connection's user cannot see",
		"update called set n = 1":      "nothing",
		"insert into safe values (1)":  "nothing",
	} {
		assert.Contains(t, lasting(script), want, script)
	}
}

func TestSlowOnlyWhatConvertsATimestampNeedsTheZone(t *testing.T) {
	t.Parallel()
	url, _ := newDatabase(t, `
		create table orders (id int, wall datetime, paid timestamp null); create table plain (id int, paid datetime);
		create view passed as select id, paid from orders; create view daily as select date(paid) as day from orders;
		create table stamped (id int, at timestamp null); create trigger stamp before insert on stamped for each row set new.at = now();
		create trigger dated before update on stamped for each row insert into plain values (new.id, new.at);
		create function last_day_paid() returns date return (select max(paid) from orders)`)
	conversion := findings(t, url, func(c *mysqlcatalog.Catalog, sql string) (string, error) { return c.Conversion(t.Context(), sql) })
	for want, scripts := range map[string][]string{
		"uses the TIMESTAMP column orders.paid": {
			"select id from orders where paid >= ${param:since}", "select date(o.paid) from orders o", "update orders set `paid` = wall",
			"select id from orders where paid > now() - interval 90 day", "insert into orders values (1, null, '2025-01-01')",
			"insert into orders value (1, null, '2025-01-01')", "insert into orders (id, paid) values (1, now()), (2, '2025-01-01')",
			"insert into plain select id, paid from orders", "create table copy select * from orders", "select paid into @paid from orders",
			"select paid as p from orders having p > '2025-01-01'", "select paid from orders union select wall from orders",
			"set @time_zone = 'UTC'; select hour(paid) from orders", "set global time_zone = '+00:00'; select hour(paid) from orders",
			"set @@global.time_zone = '+00:00'; select hour(paid) from orders", "set statement time_zone = '+00:00' for do 1; select hour(paid) from orders",
			"alter table orders modify paid datetime", "set time_zone = '+00:00'; set time_zone = @old; delete from orders where paid < wall",
		},
		"passed.paid":                        {"select hour(paid) from passed"},
		"orders.paid through the view daily": {"select * from daily"},
		"through the trigger dated":          {"update stamped set id = 1"},
		"through the function last_day_paid": {"select last_day_paid()"},
		"made.at":                            {"create table if not exists made (id int, at timestamp); insert into made (at) values ('2025-01-01')"},
		"column wall":                        {"alter table orders modify wall timestamp"},
		"from_unixtime()":                    {"select from_unixtime(id) from plain"},
		"unix_timestamp()":                   {"select unix_timestamp(paid) from plain"},
		"convert_tz()":                       {"select convert_tz(paid, @@session.time_zone, '+00:00') from plain"},
		"nothing": {
			"select * from orders where wall > ${param:since}", "select id, o.paid as p from orders o order by paid desc, id", "select * from passed",
			"select max(paid) from orders", "select count(*) from orders where paid is not null and paid <= current_timestamp",
			"update orders set wall = ${param:since}, paid = now(6) where id = 1", "insert into orders (id, paid) values (1, now()), (2, null)",
			"insert into stamped (id) values (1)", "update plain set paid = '2025-01-01'", "select unix_timestamp(), unix_timestamp(now())",
			"delete from plain where exists (select * from orders where id = 1)", "create index by_paid on orders (paid)",
			"create table made (id int, at timestamp default now()); insert into made (id) values (1)",
			"set @@session.time_zone = '+00:00'; select hour(paid) from orders", "set @@time_zone = '+00:00'; select hour(paid) from orders",
			"set @old = @@time_zone; /*!40103 SET TIME_ZONE='+00:00' */; insert into orders values (1, null, '2025-01-01')",
		},
	} {
		for _, script := range scripts {
			assert.Contains(t, conversion(script), want, script)
		}
	}
}

func TestZonesThatChangeTheirClocks(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]bool{
		"UTC": false, "Asia/Shanghai": false, "Asia/Kolkata": false, "America/Phoenix": false,
		"Europe/Berlin": true, "America/Sao_Paulo": true, "Europe/Moscow": true, "Australia/Lord_Howe": true,
	} {
		zone, err := time.LoadLocation(name)
		require.NoError(t, err)
		assert.Equal(t, want, mysqlcatalog.ChangesClocks(zone), name)
	}
}

func TestGrantsThatShowATablesTriggers(t *testing.T) {
	t.Parallel()
	for grant, want := range map[string]bool{
		"ALL PRIVILEGES ON *.*": true, "SELECT, TRIGGER, CREATE ROLE ON *.*": true, "TRIGGER ON `my\\_shop`.*": true, "INSERT, TRIGGER ON `my%`.*": true,
		"TRIGGER ON `my_shop`.`leads`": true, "TRIGGER ON `my_shop`.`other`": false, "ALL PRIVILEGES ON `my`.*": false, "SELECT, UPDATE ON `my_shop`.*": false,
	} {
		assert.Equal(t, want, mysqlcatalog.GrantsTrigger("GRANT "+grant+" TO `u`@`%`", "my_shop", "leads"), grant)
	}
}
