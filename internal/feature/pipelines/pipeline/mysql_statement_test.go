package pipeline_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/pipelines/pipelinetest"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
)

// statementCase is something that a session does to a table of its own.
type statementCase struct {
	// script has statements, with " ;; " between them. In it, $T is the table and $D its database.
	script string
	// stop is a part of the reason for which the table stops. Without it, the table must follow.
	stop string
	// name and definition are the table's, where those matter. It begins with the rows (1, 10, 20) and (2, 11, 21).
	name, definition string
	// maria says that MySQL does not have the syntax, and fails that the last statement is refused.
	maria, fails bool
}

const (
	mysqlTable  = `(id int primary key, a int, b int)`
	rangedTable = mysqlTable + ` partition by range (id) (partition low values less than (2), partition high values less than maxvalue)`
	listedTable = mysqlTable + ` partition by list (id) (partition few values in (1, 2), partition more values in (7))`
	uniqueTable = `(id int not null, a int, b int, unique key by_id (id), key by_a (a))`
	asStatement = `set binlog_format = statement ;; `
)

var followedStatements = []statementCase{
	// Comments.
	{script: "--\n-- tidy\ntruncate table $T"},
	{script: "/*Migration 7*/ truncate # why\n$T -- done"},
	{script: "truncate/**/table/**/$D/**/./**/`$T`"},
	{script: `/*!50100 truncate */ /*!table*/ $T`},
	{script: `/*M!100100 truncate $T */`, maria: true},
	{script: `alter table $T add c int /*!99999 first /* nested */ */ /*M!999999 , drop a */ /*T! , drop b */`},
	{script: `alter table $T add c int /*!50700 first */`}, // which MySQL runs, and MariaDB does not
	{script: `alter table $T add c int /*M!100100 after id */`},
	{script: `create procedure $T_p() alter table $T add c int /*!99999 first */ ;; call $T_p()`},
	// The session's settings.
	{script: `use mysql ;; truncate $D.$T`},
	{script: `set sql_mode = ansi_quotes ;; truncate "$T"`},
	{script: `set sql_mode = ansi ;; alter table "$D"."$T" add "c""\" int after "id"`},
	{script: `set sql_mode = mssql ;; truncate table [$T]`, maria: true},
	{script: `set sql_mode = oracle ;; truncate table $T reuse storage`, maria: true},
	{script: `set sql_mode = no_backslash_escapes ;; alter table $T add c int comment '\', add d int comment '\' first`},
	{script: `alter table $T add c int comment '\', drop a, \'' first`},
	{script: "set names latin1 ;; truncate caf\xe9", name: "café"},
	{script: "set names latin1 ;; truncate table\xa0$T"},
	{script: "set names gbk ;; truncate `\xb1\xed\xb0\x60`", name: "表癭"},
	{script: "set names gbk ;; alter table $T add c int comment '\xb0\x5c', add \xc1\xd0 int comment '\xb0\x5c' first"},
	{script: "set names sjis ;; alter table $T add c int comment '\x95\x5c' first"},
	{script: `set names utf8mb4 collate utf8mb4_uca1400_ai_ci ;; truncate naïve`, name: "naïve", maria: true},
	{script: `create temporary table $T_scratch (x int) ;; insert into $T_scratch values (1) ;; truncate $T`},
	// MariaDB's syntax.
	{script: `set statement max_statement_time = 60, lock_wait_timeout = (1 + 1) for truncate $T wait 5`, maria: true},
	{script: `alter online table if exists $T nowait add column if not exists c uuid first, add if not exists a int, drop if exists z`, maria: true},
	{script: `set binlog_alter_two_phase = 1 ;; alter table $T add c int default 3 first, algorithm = copy`, maria: true},
	{script: `set binlog_alter_two_phase = 1 ;; update $T set a = 1 ;; alter table $T add c int first, add unique (a)`, maria: true, fails: true},
	// Changes that leave the rows as they are.
	{script: `alter table $T add (c int default 5, d decimal(9,2), key (c))`},
	{script: "alter table $T add first int, add after int after first, add `index` int after ID"},
	{script: `alter table $T engine = InnoDB comment 'drop partition' default charset latin1, alter a set default 4, force`},
	{script: `create index by_b on $T (b) ;; drop index by_b on $T ;; optimize table $T ;; analyze table $T`},
	{script: `alter table $T drop index by_a`, definition: uniqueTable},
	{script: `alter table $T add c int first partition by hash (id) partitions 2 ;; alter table $T remove partitioning`},
	{script: `alter table $T reorganize partition low, high into (partition one values less than maxvalue)`, definition: rangedTable},
	{script: `begin ;; savepoint s ;; delete from $T ;; rollback to savepoint s ;; update $T set a = 2 ;; release savepoint s ;; commit`},
	{script: `lock tables $T write ;; /*!40000 alter table $T disable keys */ ;; /*!40000 alter table $T enable keys */ ;; unlock tables ;; flush tables`},
	// Statements about other things.
	{
		// An online schema change of another table, whose triggers come and go.
		script: `create table $T_o like $T ;; create /* tool */ table $T_new like $T_o ;; alter table $T_new modify a bigint ;;
			create trigger $T_ins after insert on $T_o for each row replace into $T_new values (new.id, new.a, new.b) ;;
			insert low_priority ignore into $T_o select * from $T lock in share mode ;; analyze table $T_new /* tool */ ;;
			rename table $T_o to $T_old, $T_new to $T_o ;; drop trigger if exists $T_ins ;; drop table if exists $T_old`,
	},
	{script: `create table $T_child (id int) ;; alter table $T_child add foreign key (id) references $T (id) on delete cascade`},
	{script: `create role $T ;; create user $T_u identified by 'x' ;; grant $T to $T_u ;; alter user $T_u account lock ;; drop user $T_u ;; drop role $T`},
	{script: `create table $T_like like $T ;; alter table $T_like add $T int, comment '$T' ;; rename table $T_like to $T_gone ;; drop table $T_gone`},
	{script: `create database $T_db ;; use $T_db ;; create table $T (x int) ;; truncate $T ;; drop table $T ;; drop database $T_db`},
	{script: `create table $T_copy as select * from $T ;; create or replace view $T_v as select * from $T`},
	{script: `create procedure $T_p() begin truncate $T; end ;; drop procedure $T_p ;; create user $T ;; grant select on $T to $T ;; drop user $T`},
	{script: `create definer = current_user event $T_e on schedule at now() + interval 1 day do truncate $T ;; drop event $T_e`},
	{script: `create table $T_sums (n bigint, at date) ;; ` + asStatement + `replace into $T_sums select sum(crc32(concat_ws('#', a))), date '2026-01-01' from $T`},
	{script: `create table $T_log (x text) ;; create procedure $T_p(v text) insert into $T_log values (v) ;; ` + asStatement + `call $T_p('a')`},
	{script: asStatement + `create temporary table $T_tmp (x int) ;; insert into $T_tmp values (1) ;; create temporary table $T (x int) ;; drop table $T`},
}

var stoppingStatements = []statementCase{
	{script: `create table $T_new (id int primary key, b int, a int) ;; rename /* tool */ table $T to $T_old, $T_new to $T`, stop: "rename table"},
	{script: `create table $T_new like $T ;; rename tables $T to $T_old, $T_new to $T`, stop: "rename tables"},
	{script: `create table $T_new like $T ;; rename table if exists $T wait 1 to $T_old, $T_new nowait to $T`, stop: "rename table if", maria: true},
	{script: `create table $T_new like $T ;; alter table $T rename as $T_old ;; alter table $T_new rename $T`, stop: "rename as"},
	{script: `create /* anew */ or replace table $T ` + mysqlTable, stop: "create or replace", maria: true},
	{script: `create or replace table $T (id int primary key) select 5 id, 6 a, 7 b`, stop: "CREATE OR REPLACE", maria: true},
	{script: "set names latin1 ;; drop table th\xe9 ;; create table th\xe9 " + mysqlTable, name: "thé", stop: "DROP TABLE"},
	{script: "set names gbk ;; create or replace table \xbf\xcd (id int primary key) select 5 id, 6 a, 7 b", name: "客", stop: "CREATE OR REPLACE", maria: true},
	{script: `alter /* job */ table $T drop partition low`, definition: rangedTable, stop: "drop partition"},
	{script: `/* tidy */ alter table $T truncate partition low`, definition: rangedTable, stop: "truncate partition"},
	{script: `alter table $T reorganize partition few into (partition few values in (1))`, definition: listedTable, stop: "reorganize partition"},
	{
		script: `create table $T_all ` + listedTable + ` ;; alter table $T_all exchange partition few with table $T`,
		stop:   "exchange partition",
	},
	{script: `alter table $T convert partition low to table $T_low`, definition: rangedTable, stop: "convert partition", maria: true},
	{script: `update $T set a = 1 ;; alter /**/ ignore table $T add unique (a)`, stop: "alter ignore", maria: true},
	{script: `update $T set a = null ;; set sql_mode = '' ;; alter table $T modify a int not null comment 'secret'`, stop: "not null comment '…'"},
	{script: `alter table $T change a b int, change b a int`, stop: "change a b"},
	{script: `alter table $T rename column a to c ;; alter table $T add a int after id`, stop: "renamed"},
	{script: `alter table $T convert to character set ascii`, stop: "convert to"},
	{script: `set sql_log_bin = 0 ;; alter table $T add c int ;; set sql_log_bin = 1 ;; alter table $T add d int`, stop: "its columns are not those"},
	{script: `alter table $T add c enum('x', 'y') ;; update $T set c = 'y' ;; alter table $T drop c ;; alter table $T add c bit(64)`, stop: "dropped or renamed"},
	{
		script: `create table $T_parent (id int primary key) select a id from $T ;;
			alter table $T add constraint $T_fk foreign key (a) references $T_parent (id) on delete cascade ;;
			delete from $T_parent ;; alter table $T drop foreign key $T_fk`,
		stop: "on delete cascade",
	},
	{
		script: `drop index by_id on $T ;; insert into $T values (1, 0, 0) ;; delete from $T where a = 0 ;; create unique index by_id on $T (id)`,
		stop:   "without its unique key", definition: uniqueTable,
	},
	{script: "drop index `PRIMARY` on $T ;; alter table $T add primary key (id)", stop: "drop index"},
	{script: `set statement sql_mode = no_backslash_escapes for alter table $T comment '\'', drop a, add a int comment '\''`, stop: "does not understand", maria: true},
	{script: asStatement + `create temporary table $T (x int) ;; truncate $T`, stop: "temporary table"},
	{script: asStatement + `/*Job*/ update $T set a = 2`, stop: "a binlog_format that is not ROW has changed it"},
	{script: asStatement + `analyze delete from $T where id = 1`, stop: "has changed it", maria: true},
	{script: asStatement + `set sql_mode = ansi_quotes ;; delete x from "$T" x where id = 1`, stop: "has changed it"},
	{script: `set binlog_row_image = minimal ;; update $T set a = 2`, stop: "only parts of its rows"},
	{script: `xa start 'x' ;; update $T set a = 2 ;; xa end 'x' ;; xa prepare 'x' ;; xa rollback 'x'`, stop: "an XA transaction"},
}

// equalsMySQL compares all columns of a source's table with the target's.
func (s *site) equalsMySQL(from, to string, about ...any) {
	s.t.Helper()
	columns := pipelinetest.Rows(s.t, s.source.DB,
		`select column_name from information_schema.columns where table_schema = database() and table_name = '`+from+`'`)
	var inSource, inTarget []string
	for _, column := range columns {
		inSource, inTarget = append(inSource, connect.Backticks(column)), append(inTarget, connect.QuoteName(strings.ToLower(column)))
	}
	assert.Equal(s.t, pipelinetest.Rows(s.t, s.source.DB, `select `+strings.Join(inSource, ", ")+` from `+connect.Backticks(from)),
		pipelinetest.Rows(s.t, s.DB.DB, `select `+strings.Join(inTarget, ", ")+` from p.`+to), about...)
}

func TestMySQLStatementsAreReadAsTheServerReadThem(t *testing.T) {
	s := secluded(t)
	maria, database, id := s.onMariaDB(), s.sourceValue(`select database()`), models.NewID()[14:]
	cases := slices.DeleteFunc(slices.Concat(followedStatements, stoppingStatements), func(c statementCase) bool { return c.maria && !maria })
	tables := ""
	for i := range cases {
		c := &cases[i]
		c.name = cmp.Or(c.name, fmt.Sprintf("t%02d%s", i, id)) // users and databases are named after it too
		s.source.Exec(fmt.Sprintf(`create table %s %s; insert into %[1]s values (1, 10, 20), (2, 11, 21)`, c.name, cmp.Or(c.definition, mysqlTable)))
		tables += fmt.Sprintf(`{from: %s, to: t%d},`, c.name, i)
	}
	s.define(`tables: [` + tables + `]`)
	s.run(0)
	for _, c := range cases {
		script := strings.NewReplacer("$T", c.name, "$D", database).Replace(c.script)
		err := s.inSession(strings.Split(script, " ;;")...)
		assert.Equal(t, c.fails, err != nil, "%s: %v", script, err)
		s.source.Exec(`insert into ` + c.name + ` (id, a, b) values (7, 70, 71)`)
	}
	s.run(3)
	stops := s.stops()
	for i, c := range cases {
		if to := fmt.Sprint("t", i); c.stop != "" {
			assert.Contains(t, stops[to], c.stop, c.script)
			s.has(`select id from p.` + to + ` where id = 7`)
		} else if assert.Empty(t, stops[to], c.script) {
			s.equalsMySQL(c.name, to, c.script)
		}
	}
}

func TestAStatementThatMayReachAnyTableStopsThemAll(t *testing.T) {
	s := secluded(t)
	s.source.Exec(leads + `create table plain (id int); create table fired (id int); create view seen as select * from leads;
		create trigger fire after insert on fired for each row update leads set name = 'fired';
		create function bump() returns int deterministic begin update leads set name = 'bumped'; return 1; end`)
	s.define(`tables: [{from: leads}]`)
	s.run(0)
	stopsFor := func(reason, script string) {
		t.Helper()
		require.NoError(t, s.inSession(strings.Split(asStatement+script, " ;; ")...))
		s.says(3, "leads has stopped", reason)
		s.Run(0, "pipeline", "resync", "p")
	}
	stopsFor("through the view", `update seen set name = 'seen'`)
	stopsFor("through the stored function bump", `insert into plain values (abs(bump()))`)
	stopsFor("through a trigger of", `insert into fired values (1)`)
	stopsFor("have had a trigger before this", `insert into fired values (1) ;; drop trigger fire`)

	// The privileges that a pipeline needs do not show it triggers.
	user := "u" + models.NewID()
	s.source.Exec(`create user ` + user + `; grant select, lock tables on * to ` + user + `; grant replication client, replication slave on *.* to ` + user)
	s.Site = s.With("SLUICE_SECRET_CRM=" + strings.Replace(s.source.URL, "sluice:"+testbed.MySQLPassword+"@", user+"@", 1))
	stopsFor("Grant the source's user TRIGGER", `insert into plain values (1)`)
	s.source.Exec(`grant trigger on plain to ` + user + `; create table if not exists mysql.rds_heartbeat2 (id int primary key, value bigint)`)
	require.NoError(t, s.inSession(`set binlog_format = statement`, `insert into plain values (length(uuid()))`,
		`INSERT INTO mysql.rds_heartbeat2(id, value) values (1, 5) ON DUPLICATE KEY UPDATE value = 5`, `drop table mysql.rds_heartbeat2`))
	s.run(0)

	database := s.sourceValue(`select database()`)
	require.NoError(t, s.inSession(`drop /* all */ schema `+database, `create database `+database, `use `+database, leads))
	assert.Contains(t, s.Run(3, "run", "pipeline/p").Stdout, "drop schema")
}

func TestMySQLNamesFoldWhereTheServerFoldsThem(t *testing.T) {
	t.Parallel()
	s := newSite(t, ownMariaDB(t, "--lower-case-table-names=1", "--log-bin-compress", "--log-bin-compress-min-len=10"))
	s.source.Exec(leads)
	s.define(`tables: [{from: Leads}]`)
	s.run(0)
	s.source.Exec(`/*Migration*/ TRUNCATE OWN.LEADS; ALTER TABLE LeadS ADD n INT FIRST; INSERT INTO LEADS VALUES (5, 4, 'd')`)
	s.run(0)
	s.has(`select id, name, n from p.leads`, "4|d|5")
}

func TestAnExcludedMySQLColumnStaysExcludedWhenItIsRenamed(t *testing.T) {
	s := secluded(t)
	changes := map[string][]string{
		"renamed": {`alter /* job */ table renamed rename column card to pan`},
		"changed": {`alter table changed change CARD pan varchar(20) comment 'masked'`},
		"moved":   {`alter table moved change card pan varchar(20) after id`},
		"retyped": {`alter table retyped change card pan int`},
		"twice":   {`alter table twice rename column card to other`, `update twice set name = 'b'`, `alter table twice rename column other to pan, add n int`},
		"swapped": {`alter table swapped rename column card to name, rename column name to pan`},
		"shifted": {`alter table shifted add pan varchar(20)`, `alter table shifted drop pan`, `alter table shifted rename column card to pan`},
	}
	tables := ""
	for table := range changes {
		s.source.Exec(`create table ` + table + ` (id int primary key, name varchar(20), card varchar(20)); insert into ` + table + ` values (1, 'a', '4111')`)
		tables += `{from: ` + table + `, columns: {card: null}},`
	}
	s.define(`tables: [` + tables + `]`)
	s.run(0)
	for table, statements := range changes {
		require.NoError(t, s.inSession(append(statements, `insert into `+table+` (id, name, pan) values (2, 'c', '4111')`)...))
	}
	s.run(3)
	for table := range changes { // the next run reads these rows by the shape that this one has saved
		s.source.Exec(`insert into ` + table + ` (id, name, pan) values (3, 'd', '4111')`)
	}
	s.run(3)
	stops := s.stops()
	for table := range changes {
		s.has(`select id from p.` + table + ` t where t::text like '%4111%'`)
		if slices.Contains([]string{"moved", "retyped", "swapped", "shifted"}, table) {
			assert.NotEmpty(t, stops[table], table)
		} else if assert.Empty(t, stops[table], table) {
			s.has(`select name from p.`+table+` where id > 1`, "c", "d")
		}
	}
}

func TestAStartBeforeColumnsWereExchangedStopsTheTable(t *testing.T) {
	s := secluded(t)
	s.source.Exec(leads)
	s.define(`mode: incremental, tables: [{from: leads}]`)
	s.run(0)
	s.source.Exec(`insert into leads values (4, 'd'); alter table leads add city varchar(20); alter table leads drop name`)
	s.define(`mode: incremental, tables: [{from: leads}], schema: placed, startAt: "` + s.status().Position + `"`)
	s.says(3, "its columns are not those that follow from this")
}

func TestACopyWaitsForAPreparedXATransaction(t *testing.T) {
	s := secluded(t)
	s.source.Exec(leads)
	require.NoError(t, s.inSession(`xa start 'open'`, `insert into leads values (4, 'd')`, `xa end 'open'`, `xa prepare 'open'`))
	s.define(`tables: [{from: leads}]`)
	s.Run(1, "run", "pipeline/p")
	s.source.Exec(`xa commit 'open'`)
	s.run(0)
	s.equalsMySQL("leads", "leads")
}
