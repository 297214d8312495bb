package mysql_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/platform/zone"
)

func TestFieldsAreReadFromTheTable(t *testing.T) {
	t.Parallel()
	f := newFixture(t, `
		create table leads (id int(5) zerofill, u bigint unsigned, d decimal(6, 2) zerofill, f float, g double, ok bool, b bit(1), bits bit(64), y year,
			day date, wall datetime(3), moment timestamp null, zero datetime, span time, mood enum('calm'), kinds set('a', 'b'),
			l varchar(9) charset latin1, c text charset gbk, doc json, raw blob, spot point, tags text);
		insert into leads values (1, 18446744073709551615, 1.5, 16777215, 0.1, 2, 1, 18446744073709551615, 2025, '2025-03-01', '2025-03-01 09:00:00.5',
			'2025-03-01 01:00:00', '0000-00-00', '26:00:00', 'calm', 'a,b', 'é"', '装修', '[1]', 'x', null, 'x');
		insert into leads (id) values (null)`)
	reader := f.Open(f.Dataset("leads", "id"), shanghai)
	var fields, nulls []string
	for _, field := range reader.Fields() {
		fields, nulls = append(fields, field.Name+":"+string(field.Type)), append(nulls, `"`+field.Name+`":null`)
	}
	assert.Equal(t, "id:number u:number d:number f:number g:number ok:boolean b:boolean bits:number y:number day:datetime wall:datetime "+
		"moment:datetime zero:datetime span:string mood:string kinds:list l:string c:string doc:string tags:list", strings.Join(fields, " "))
	assert.Equal(t, []string{
		`1{"id":1,"u":18446744073709551615,"d":1.50,"f":1.6777215e+07,"g":0.1,"ok":true,"b":true,"bits":18446744073709551615,"y":2025,` +
			`"day":"2025-03-01T00:00:00+08:00","wall":"2025-03-01T09:00:00.5+08:00","moment":"2025-03-01T09:00:00+08:00","zero":null,` +
			`"span":"26:00:00","mood":"calm","kinds":["a","b"],"l":"é\"","c":"装修","doc":"[1]"}`,
		"∅{" + strings.Join(nulls[:len(nulls)-1], ",") + "}",
	}, f.Scan(reader, dataset.Query{Records: true}))
}

func TestOddNames(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "create table `线索 ?; --` (`Key?` text, `a``%s?` text, `a.b` text, t json);"+
		"insert into `线索 ?; --` values "+`('k', 'x', 'x', '{"it''s\\\\": {"?\\"": "x"}, "城": "x", "\\u5e02": "x"}');`+
		"create view `select` as select * from `线索 ?; --`; create view `a.b` as select * from `select`")
	fields := []rule.Field{
		{Name: "a`%s?", Type: rule.String},
		{Name: "a.b", Type: rule.String},
		{Name: "c", Column: `t.it's\.?"`, Type: rule.String},
		{Name: "d", Column: "t.城", Type: rule.String},
		{Name: "e", Column: "t.市", Type: rule.String},
	}
	for _, table := range []string{"线索 ?; --", "select", f.name() + ".select", "a.b"} {
		reader := f.Open(f.Dataset(table, "Key?", fields...), shanghai)
		for _, field := range fields {
			assert.Equal(t, "k", f.matches(reader, field.Name, "=", "x"), "%s of %s", field.Name, table)
		}
	}
}

func TestAColumnIsReadAsItsFieldsType(t *testing.T) {
	t.Parallel()
	f, huge := newFixture(t, "do 0"), strings.Repeat("9", 100)+"e99"
	for i, test := range []struct {
		columnType, values, column string
		as                         rule.Type
		operator                   string
		value                      any
		want                       string // the places of the values that match
	}{
		{"varchar(9) charset latin1", "é|É|e|?", "c", rule.String, "in", []string{"é", "装"}, "1"},
		{"varchar(9) charset latin1", "€|ÿ", "c", rule.String, ">", "ÿ", "1"},
		{"varchar(9) charset gbk", "装修|装修 |?", "c", rule.String, "in", []string{"装修", "😀"}, "1"},
		{"varchar(9) charset gbk", `乗|\`, "c", rule.String, "contains", `\`, "2"},
		{"varchar(9) charset utf8mb3", "a|?", "c", rule.String, "!=", "😀", "1 2"},
		{"varchar(9)", "a!b|ab", "c", rule.String, "contains", "!", "1"},
		{"char(3)", "a|b", "c", rule.String, "endsWith", "a", "1"},
		{"enum('b', 'a', '1')", "a|b|1", "c", rule.String, "<", "b", "1 3"},
		{"enum('b', 'a', '1')", "a|b|1", "c", rule.String, "in", "1, A", "3"},
		{"varbinary(9)", "J|j", "c", rule.String, "=", "4a", "1"},
		{"int", "10|21", "c", rule.String, "contains", 1, "1 2"},
		{"int", "0|1", "c", rule.String, "in", "x, 01", ""},
		{"smallint", "1|2", "c", rule.Number, "in", []any{1.5, 2, 1 << 40}, "2"},
		{"bigint unsigned", "18446744073709551615|18446744073709551614", "c", rule.Number, "in", "-1, 18446744073709551614, 1e30", "2"},
		{"bigint unsigned", "0|1", "c", rule.Number, ">", -0.5, "1 2"},
		{"year", "2025|1999", "c", rule.Number, "in", "25, 1999", "2"},
		{"decimal(65, 30)", "0|1", "c", rule.Number, "<", "1e-99", "1"},
		{"decimal(65, 0)", "0|" + strings.Repeat("9", 65), "c", rule.Number, "<", huge, "1 2"},
		{"bool", "0|2", "c", rule.Boolean, "=", true, "2"},
		{"bool", "1|2", "c", rule.Number, "=", 2, "2"},
		{"float", "0.1|0.2", "c", rule.Number, "<=", 0.1, "1"},
		{"float", "1234567|1234568", "c", rule.Number, "=", 1234567, "1"},
		{"float(7, 2)", "0.1|0.2", "c", rule.Number, "=", 0.1, "1"},
		{"float", "0.1|3e38", "c", rule.Number, "<", huge, "1 2"},
		{"double", "0.1|1e300", "c", rule.Number, ">", huge, "2"},
		{"datetime", "2025-03-01 08:00|2025-03-01 00:00", "c", rule.Datetime, "=", "2025-03-01T00:00:00Z", "1"},
		{"datetime", "2025-03-01 08:00|2025-03-01 08:00:01", "c", rule.Datetime, "<", "2025-03-01T00:00:00.000001Z", "1"},
		{"datetime", "9999-12-31 23:59:59|1000-01-01", "c", rule.Datetime, ">", "9999-12-01T00:00:00Z", "1"},
		{"datetime not null", "0000-00-00|2025-00-00|2025-02-31|2025-02-28", "c", rule.Datetime, "null", nil, "1 2 3"},
		{"date", "0000-00-00|2025-03-01|2025-03-02", "c", rule.Datetime, "<", "2025-03-01T16:00:00Z", "2"},
		{"date", "2025-03-01|2025-03-02", "c", rule.Datetime, "in", "2025-03-01 09:00, 2025-03-02", "2"},
		{"timestamp null", "0000-00-00|2025-03-01", "c", rule.Datetime, "between", "1900-01-01, 2999-01-01", "2"},
		{"set('a', 'b', 'ab')", "a,b|ab|", "c", rule.List, "contains", "b", "1"},
		{"json", `{"n": "a, b"}|{"n": ["b"]}|{"n": "ab"}|[1]|{"n": ["B"]}`, "c.n", rule.List, "contains", "b", "1 2"},
		{"json", `[1]|["1"]|["\u88c5\ud83d\ude00"]|[true]|[2]|[null]`, "c", rule.List, "in", "1, 装😀, null", "1 2 3"},
		{"json", `[true]|[false]`, "c", rule.List, "contains", "true", "1"},
		{"json", `{"n": "\ud83d\ude00"}|{"n": "null"}|{"n": null}`, "c.n", rule.String, "in", "😀, null", "1 2"},
		{"text charset gbk", `{"n": 5}|{"n": "x"}|{"n": 5|`, "c.n", rule.Number, "!=", 5, "2 3 4"},
		{"text", `a, b| b|ab|,|"\,b`, "c", rule.List, "contains", "b", "1 2 5"},
		{"text", "a||, ,", "c", rule.List, "null", nil, "2 3"},
		{"text", "TRUE|1|0|maybe|1 ", "c", rule.Boolean, "!=", true, "3 4 5"},
		{"text", " 1e1 |10.0|ten||1,0|\u300010|1e9999|\n+10.", "c", rule.Number, "=", 10, "1 2 8"},
		{"text", "2024-02-29|2000-02-29 8:05|2025-12-31T23:59:59.5Z|2025-04-30 08:05:00 +0530", "c", rule.Datetime, "notNull", nil, "1 2 3 4"},
		{"text", "2025-03-01 8:00| 2025-03-01T00:00 UTC |2025-03-01 05:30:00 +0530|2025-02-28T20:30-03:30|2025-03-01 01:00+01|2025-03-01", "c", rule.Datetime, "=", "2025-03-01T00:00:00Z", "1 2 3 4 5"},
		{"text", "0000-00-00 00:00:00|0000-01-01|2025-02-29|2025-03-01 or so|2025-03-01 25:00|2025-03-01\n", "c", rule.Datetime, "notNull", nil, ""},
	} {
		table, index := fmt.Sprint("t", i), ", key (c)"
		if strings.HasPrefix(test.columnType, "text") || test.columnType == "json" {
			index = ""
		}
		f.exec(fmt.Sprintf("create table %s (id int primary key, c %s%s)", table, test.columnType, index))
		for place, value := range strings.Split(test.values, "|") {
			f.exec("insert into "+table+" values (?, ?)", place+1, value)
		}
		reader := f.Open(f.Dataset(table, "id", rule.Field{Name: "f", Column: test.column, Type: test.as}), shanghai)
		assert.Equal(t, test.want, f.matches(reader, "f", test.operator, test.value), "%+v", test)
		assert.Len(t, f.Scan(reader, dataset.Query{Records: true}), strings.Count(test.values, "|")+1, "%+v", test)
		reader.Close(t.Context())
	}
}

func TestADatetimeIsWhatPostgreSQLMakesOfItWhenTheClocksChange(t *testing.T) {
	t.Parallel()
	f := newFixture(t, `create table leads (id int, wall datetime, key (wall))`)
	newYork, err := zone.Name("America/New_York").Load()
	require.NoError(t, err)
	var instants []time.Time
	for _, day := range []string{"2025-03-09 ", "2025-11-02 "} {
		for _, clock := range []string{"00:30", "01:00", "01:30", "02:00", "02:30", "03:00", "03:30"} {
			var instant time.Time
			require.NoError(t, f.Own.NewRaw(`select ?::timestamp at time zone 'America/New_York'`, day+clock).Scan(t.Context(), &instant))
			f.exec(`insert into leads values (?, ?)`, len(instants), day+clock)
			instants = append(instants, instant)
		}
	}
	reader := f.Open(f.Dataset("leads", "id"), newYork)
	for id, instant := range instants {
		assert.Contains(t, f.Scan(reader, dataset.Query{Keys: []string{fmt.Sprint(id)}, Records: true})[0], instant.In(newYork).Format(time.RFC3339))
		for _, asked := range []time.Time{instant, instant.Add(-time.Hour)} {
			for operator, side := range map[string]int{"<": -1, "=": 0, ">": 1} {
				var want []string
				for id, held := range instants {
					if held.Compare(asked) == side {
						want = append(want, fmt.Sprint(id))
					}
				}
				assert.ElementsMatch(t, want, f.Scan(reader, f.Where(reader, "wall", operator, asked)), "%s %s", operator, asked)
			}
		}
	}
}

func TestAKeyIsTheSameInEveryZoneAndFindsItsRow(t *testing.T) {
	t.Parallel()
	f := newFixture(t, `
		create table leads (n bigint unsigned, d decimal(25, 1), raw binary(2), word varchar(9) charset gbk, blank text, moment timestamp null, day date);
		insert into leads values (18446744073709551614, 1.5, x'00ff', '装', '', '2025-03-01', '2025-03-01'),
			(18446744073709551615, 3, x'ff00', '装 ', ' ', '2025-03-02', '2025-03-02')`)
	for key, first := range map[string]string{
		"n": "18446744073709551614", "d": "1.5", "raw": "00ff", "word": "装", "blank": "", "moment": "2025-03-01 00:00:00", "day": "2025-03-01",
	} {
		for _, location := range []*time.Location{shanghai, time.UTC, time.FixedZone("Kiritimati", 14*3600)} {
			reader := f.Open(f.Dataset("leads", key), location)
			assert.Equal(t, []string{first}, f.Scan(reader, dataset.Query{Keys: []string{first, "0" + first, "x"}}), key)
			reader.Close(t.Context())
		}
	}
}

func TestATestOfAnIndexedColumnUsesTheIndex(t *testing.T) {
	t.Parallel()
	f := newFixture(t, numbered("2000")+`
		alter table leads add old varchar(40) charset latin1 collate latin1_general_ci, add wall datetime, add key (name), add key (old), add key (wall);
		update leads set old = name, wall = '2025-01-01' + interval id day; analyze table leads`)
	reader := f.Open(f.Dataset("leads", "name"), shanghai)
	for _, query := range []dataset.Query{
		f.Where(reader, "id", "in", "5, 6"), f.Where(reader, "name", "=", "lead 5"), f.Where(reader, "old", "in", "lead 5, 装"),
		f.Where(reader, "wall", "<", "2025-01-05"),
		{Keys: []string{"lead 5", "lead 6"}},
	} {
		compiled := reader.Compile(query)
		args := make([]any, len(compiled.Args))
		for i, arg := range compiled.Args {
			args[i] = arg
		}
		var plan string
		require.NoError(t, f.QueryRowContext(t.Context(), "explain format=json "+compiled.Text, args...).Scan(&plan))
		assert.Regexp(t, `"access_type": "(ref|range)"`, plan, compiled.Text)
	}
}
