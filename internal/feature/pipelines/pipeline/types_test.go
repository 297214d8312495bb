package pipeline_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/feature/pipelines/pipelinetest"
)

func TestPostgreSQLsTypesArriveExact(t *testing.T) {
	s := on(t, connection.Postgres)
	columns := [][2]string{
		{"int2", "-32768"},
		{"int8", "9223372036854775807"},
		{"numeric", "'1e-40'"},
		{"numeric(65,30)", "'12345678901234567890123456789012345.123456789012345678901234567891'"},
		{"numeric", "'NaN'"},
		{"real", "1.1754944e-38"},
		{"float8", "0.1::float8 + 0.2"},
		{"float8", "'-Infinity'"},
		{"money", "'12.34'"},
		{"bool", "true"},
		{"text", `E'😀 \\N \t\r\n\b\\ "''中'`},
		{"text", "''"},
		{"char(5)", "'a'"},
		{"varchar(5)", "'a  '"},
		{"bytea", `'\x00ff5c'`},
		{"bit(3)", "'101'"},
		{"varbit", "'10'"},
		{"date", "'0044-03-15 BC'"},
		{"date", "'infinity'"},
		{"time(3)", "'24:00'"},
		{"timetz", "'01:02:03+05:45'"},
		{"timestamp", "'2026-03-08 02:30:00.000001'"},
		{"timestamptz", "'1890-01-01 00:00+08:05:43'"},
		{"interval", "'-1 year 2 days -00:00:00.5'"},
		{"uuid", "gen_random_uuid()"},
		{"inet", "'::1/64'"},
		{"json", `'{"b": 1,  "b": 1.0, "z": "\u0000"}'`},
		{"jsonb", `'{"n": 12345678901234567890.10}'`},
		{"xml", "'<a>b</a>'"},
		{"point", "'(1.5,2)'"},
		{"int[]", "'[0:1][1:2]={{1,NULL},{3,4}}'"},
		{"text[]", `array['a,b', '"', null, '', 'NULL']`},
		{"varchar(3)[]", "'{abc}'"},
		{"tstzrange", "'[2026-01-01,)'"},
		{"tsvector", "'a:1 b'"},
		{"mood", "'so so'"},
		{"mood[]", "'{ok}'"},
		{"positive", "1.50"},
		{"positive[]", "'{2.25}'"},
		{"regclass", "'pg_class'"},
	}
	var definitions, values, texts []string
	for i, c := range columns {
		definitions, values, texts = append(definitions, fmt.Sprint("c", i, " ", c[0])), append(values, c[1]), append(texts, fmt.Sprintf("format('%%L', c%d)", i))
	}
	insert := func(id int) string {
		return fmt.Sprintf(`insert into every values (%d, %s, (select string_agg(md5(n::text), '') from generate_series(1, 3000) n)), (-%[1]d%[3]s);`,
			id, strings.Join(values, ", "), strings.Repeat(", null", len(values)+1))
	}
	s.source.Exec(`create type mood as enum ('ok', 'so so'); create domain positive as numeric(5,2) check (value > 0);
		create table every (id int primary key, ` + strings.Join(definitions, ", ") + `, toasted text, twice int generated always as (id * 2) stored);
		create table plain (id int primary key, n int, toasted text);
		insert into plain select id, 0, (select string_agg(md5(n::text), '') from generate_series(id, 3000) n) from generate_series(1, 3) id;` + insert(1) + insert(2) + `
		do $$ begin execute format('alter database %I set timezone = ''Asia/Kolkata''; alter database %1$I set datestyle = ''SQL, DMY'';
			alter database %1$I set extra_float_digits = -3; alter database %1$I set intervalstyle = sql_standard', current_database()); end $$`)
	s.define(`tables: [{from: every}, {from: plain}]`)
	s.run(0)
	s.source.Exec(insert(3) + `update every set c0 = 0 where id = 1; update every set id = 5 where id = 2;
		update plain set n = 1 where id = 1; update plain set id = 7 where id = 2; update plain set id = 2 where id = 3; update plain set n = 2 where id = 2`)
	s.run(0)
	s.source.Exec(`do $$ begin execute format('alter database %I reset all', current_database()); end $$`)
	source := pipelinetest.At(t, connection.Postgres, s.source.URL)
	for table, list := range map[string]string{"every": strings.Join(texts, ", ") + ", twice", "plain": "n"} {
		query := `select id, md5(toasted), ` + list + ` from `
		want := pipelinetest.Rows(t, source.DB, query+table)
		assert.GreaterOrEqual(t, len(want), 3)
		s.has(query+"p."+table, want...)
	}
}

// Each is a type, a value, and what PostgreSQL then shows.
var mysqlValues = [][3]string{
	{"tinyint", "-128", "-128"},
	{"tinyint unsigned", "255", "255"},
	{"tinyint(1)", "2", "2"},
	{"smallint unsigned", "65535", "65535"},
	{"mediumint", "-8388608", "-8388608"},
	{"mediumint unsigned", "16777215", "16777215"},
	{"int(8) unsigned zerofill", "42", "42"},
	{"int unsigned", "4294967295", "4294967295"},
	{"bigint", "-9223372036854775808", "-9223372036854775808"},
	{"bigint unsigned", "18446744073709551615", "18446744073709551615"},
	{"decimal(65,30)", "-12345678901234567890123456789012345.123456789012345678901234567891", "-12345678901234567890123456789012345.123456789012345678901234567891"},
	{"decimal(6,2) zerofill", "0.5", "0.50"},
	{"float", "1.2345678", "1.2345678"},
	{"double", "0.1e0 + 0.2e0", "0.30000000000000004"},
	{"bit(10)", "b'1000000001'", "1000000001"},
	{"bit(64)", "~0", strings.Repeat("1", 64)},
	{"year", "2155", "2155"},
	{"year", "0", "0"},
	{"date", "'1000-01-01'", "1000-01-01"},
	{"date", "'0000-00-00'", "-infinity"},
	{"datetime(3)", "'0000-00-00'", "-infinity"},
	{"timestamp null", "0", "-infinity"},
	{"datetime(6)", "'9999-12-31 23:59:59.999990'", "9999-12-31 23:59:59.99999"},
	{"datetime", "'2026-03-08 02:30:00'", "2026-03-08 02:30:00"},
	{"timestamp(2) null", "'2026-01-01 08:00:00.10'", "2026-01-01 00:00:00.1+00"},
	{"time(6)", "'-838:59:58.999999'", "-838:59:58.999999"},
	{"time(1)", "'-00:00:00.5'", "-00:00:00.5"},
	{"time", "'10:00:00'", "10:00:00"},
	{"char(5)", "'a '", "a"},
	{"varchar(9)", `'😀\t\\N\n '`, "😀\t\\N\n "},
	{"varchar(1)", "''", ""},
	{"longtext", "repeat('长', 70000)", strings.Repeat("长", 70000)},
	{"varchar(9) character set latin1", "'é€'", "é€"},
	{"text character set gbk", "'招聘'", "招聘"},
	{"char(3) character set utf16", "'a'", "a"},
	{"binary(4)", "x'0100'", `\x01000000`},
	{"varbinary(4)", "x'00ff00'", `\x00ff00`},
	{"blob", "''", `\x`},
	{`enum('a', 'it''s, \\ (b)')`, "2", `it's, \ (b)`},
	{"enum('x', '😀')", "2", "😀"},
	{"set('a', 'b', '🙂', 'd')", "13", "a,🙂,d"},
	{"set('a')", "''", ""},
	{"json", `'{"n": 1.5, "s": "😀", "big": 18446744073709551615}'`, `{"n": 1.5, "s": "😀", "big": 18446744073709551615}`},
}

var mariaValues = [][3]string{
	{"uuid", "'123e4567-e89b-12d3-a456-426614174000'", "123e4567-e89b-12d3-a456-426614174000"},
	{"inet6", "'2001:db8::'", "2001:db8::"},
	{"inet4", "'10.0.0.0'", "10.0.0.0"},
}

func TestMySQLsTypesArriveExact(t *testing.T) {
	s := on(t, connection.MySQL)
	columns := mysqlValues
	if strings.Contains(pipelinetest.Rows(t, s.source.DB, `select version()`)[0], "MariaDB") {
		columns = append(columns, mariaValues...)
	}
	var definitions, values []string
	for i, c := range columns {
		definitions, values = append(definitions, fmt.Sprint("c", i, " ", c[0])), append(values, c[1])
	}
	insert := func(id int) string {
		return fmt.Sprintf(`set time_zone = '+08:00', sql_mode = ''; insert into every values (%d, %s), (-%[1]d%[3]s);`,
			id, strings.Join(values, ", "), strings.Repeat(", null", len(values)))
	}
	s.source.Exec(`create table every (id int primary key, ` + strings.Join(definitions, ", ") + `) charset utf8mb4;` + insert(1))
	s.define(`tables: [{from: every}, {query: "select * from every;", to: queried}]`)
	s.run(0)
	s.source.Exec(insert(2))
	s.run(0)
	for i, c := range columns {
		query := fmt.Sprintf(`select id, case when c%d is not null then concat(c%[1]d) end from `, i)
		want := []string{"-1|NULL", "-2|NULL", "1|" + c[2], "2|" + c[2]}
		assert.Equal(t, want, pipelinetest.Rows(t, s.DB.DB, query+"p.every"), c[0])
		if !strings.HasPrefix(c[0], "bit") && !strings.HasPrefix(c[0], "inet") { // a result does not tell their length, or their type
			assert.Equal(t, want, pipelinetest.Rows(t, s.DB.DB, query+"p.queried"), "%s, through a query", c[0])
		}
	}
}

func TestKeysOfEveryKindFindTheirRows(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		s.source.Exec(`create table keyed (a varchar(9), b decimal(6,2), c ` + s.source.Pick("timestamp(3), d bytea", "datetime(3), d binary(3)") + `, n int, primary key (c, a, b, d));
			insert into keyed values ('a', 0.5, '2026-01-01 00:00:00.100', 'x', 1), ('b', 10, '2026-01-01', 'y', 2), ('c', -1, '2026-01-01', 'z', 3)`)
		s.define(`tables: [{from: keyed}]`)
		s.run(0)
		s.source.Exec(`update keyed set a = 'A' where n = 1; update keyed set n = 5 where n = 2; delete from keyed where n = 3`)
		s.run(0)
		s.has(`select a, b, n from p.keyed`, "A|0.50|1", "b|10.00|5")
	})
}

func TestMySQLsDefaultsChangeNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, ownMariaDB(t, "--character-set-server=latin1", "--skip-character-set-client-handshake"))
	s.source.Exec(leads + `alter table leads modify name varchar(20) charset utf8mb4; update leads set name = _utf8mb4 x'e68b9b' where id = 1;
		set global sql_select_limit = 1, global autocommit = 0, global sql_mode = 'empty_string_is_null,pad_char_to_full_length,no_zero_date'`)
	s.define(`tables: [{from: leads}]`)
	s.run(0)
	s.has(`table p.leads`, "1|招", "2|b", "3|c")
}
