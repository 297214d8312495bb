package dataset_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/testbed"
)

func TestFieldsAreReadFromTheTable(t *testing.T) {
	t.Parallel()
	onBoth(t, `
		create domain amount as int8; create domain big_amount as amount; create type mood as enum ('calm');
		create table leads (id int, gone int, n big_amount, f float4, ok bool, day date, list int[], mood mood, doc jsonb, blob bytea, tags text);
		alter table leads drop gone;
		insert into leads values (1, 9007199254740993, 0.1, true, '2025-03-01', '{1,2}', 'calm', '"a\"\n"', 'x', 'x');
		insert into leads (id) values (null)`,
		func(t *testing.T, f *fixture) {
			reader := f.Open(f.Dataset("leads", "id"), shanghai)
			var fields []string
			for _, field := range reader.Fields() {
				fields = append(fields, field.Name+":"+string(field.Type))
			}
			assert.Equal(t, "id:number n:number f:number ok:boolean day:datetime list:list mood:string doc:string tags:list", strings.Join(fields, " "))
			assert.Equal(t, []string{
				`1{"id":1,"n":9007199254740993,"f":0.1,"ok":true,"day":"2025-03-01T00:00:00+08:00","list":["1","2"],"mood":"calm","doc":"a\"\n"}`,
				`∅{"id":null,"n":null,"f":null,"ok":null,"day":null,"list":null,"mood":null,"doc":null}`,
			}, f.Scan(reader, dataset.Query{Records: true}))
		})
}

func TestOddNames(t *testing.T) {
	t.Parallel()
	onBoth(t, `
		create schema "My ""CRM""";
		create table "My ""CRM"""."线索 ?; --" ("Key?" text, "a""%s$1" text, "a.b" text, t jsonb);
		insert into "My ""CRM"""."线索 ?; --" values ('k', 'x', 'x', '{"it''s\\": {"?": "x"}}');
		create view "select" as select * from "My ""CRM"""."线索 ?; --";
		create materialized view "Held.tag" as select * from "select"`,
		func(t *testing.T, f *fixture) {
			fields := []rule.Field{{Name: `a"%s$1`, Type: rule.String}, {Name: "a.b", Type: rule.String}, {Name: "c", Column: `t.it's\.?`, Type: rule.String}}
			for _, table := range []string{`My "CRM".线索 ?; --`, "select", "public.select", "Held.tag"} {
				reader := f.Open(f.Dataset(table, "Key?", fields...), shanghai)
				for _, field := range fields {
					assert.Equal(t, []string{"k"}, f.Scan(reader, f.Where(reader, field.Name, "=", "x")), table)
				}
				query := f.Where(reader, "tags", "null", nil)
				query.Records = true
				assert.Equal(t, []string{`k{"a\"%s$1":"x","a.b":"x","c":"x"}`}, f.Scan(reader, query))
			}
		})
}

func TestAColumnIsReadAsItsFieldsType(t *testing.T) {
	t.Parallel()
	f := newFixture(t, false, `create extension citext; create extension hstore`)
	for i, test := range []struct {
		columnType, values, column string
		as                         rule.Type
		operator                   string
		value                      any
		want                       string // the places of the values that match
	}{
		{"citext", "a|A", "c", rule.String, "=", "a", "1"},
		{"citext", "ab|Ab", "c", rule.String, "beginsWith", "A", "2"},
		{"char(3)", "a|b", "c", rule.String, "endsWith", "a", "1"},
		{"int4", "10|21", "c", rule.String, "contains", 1, "1 2"},
		{"int2", "1|2", "c", rule.Number, "in", []any{1.5, 2, 1 << 40}, "2"},
		{"int2", "0|2", "c", rule.Boolean, "=", true, "2"},
		{"float4", "0.1|0.2", "c", rule.Number, "<=", 0.1, "1"},
		{"float8", "0.1|1e300", "c", rule.Number, ">", strings.Repeat("9", 100) + "e99", "2"},
		{"timestamp", "2025-03-01 08:00|2025-03-01 00:00", "c", rule.Datetime, "=", "2025-03-01T00:00:00Z", "1"},
		{"date", "2025-03-01|2025-03-02", "c", rule.Datetime, "<", "2025-03-01T16:00:00Z", "1"},
		{"hstore", "n=>5|n=>x|m=>5", "c.n", rule.Number, "!=", 5, "2 3"},
		{"json", `{"n": "a, b"}|{"n": ["b"]}|{"n": "ab"}|[1]`, "c.n", rule.List, "contains", "b", "1 2"},
		{"text", "a, b| b|ab|,", "c", rule.List, "contains", "b", "1 2"},
		{"text", "a||, ,", "c", rule.List, "null", nil, "2 3"},
		{"text", "TRUE|1|0|maybe", "c", rule.Boolean, "!=", true, "3 4"},
		{"text", " 1e1 |10.0|ten||1,0|\u300010|1e9999", "c", rule.Number, "notNull", nil, "1 2"},
		{"text", "2024-02-29|2000-02-29 8:05|2025-12-31T23:59:59.5Z|2025-04-30 08:05:00 +0530", "c", rule.Datetime, "notNull", nil, "1 2 3 4"},
		{"text", "0000-00-00 00:00:00|0000-01-01|2025-02-29|1900-02-29|2025-04-31|2025-13-01", "c", rule.Datetime, "notNull", nil, ""},
		{"text", "2025-03-01 or so|2025-03-01 25:00|2025-03-01T00:00+99|now", "c", rule.Datetime, "notNull", nil, ""},
	} {
		table := fmt.Sprint("t", i)
		testbed.Exec(t, f.data, `create table `+table+` as select id, c::`+test.columnType+`
			from unnest(string_to_array(?, '|')) with ordinality given (c, id)`, test.values)
		reader := f.Open(f.Dataset(table, "id", rule.Field{Name: "f", Column: test.column, Type: test.as}), shanghai)
		assert.Equal(t, test.want, strings.Join(f.Scan(reader, f.Where(reader, "f", test.operator, test.value)), " "), "%+v", test)
		reader.Close(context.Background())
	}
}

func TestAKeyIsTheSameInEveryZoneAndFindsItsRow(t *testing.T) {
	t.Parallel()
	f := newFixture(t, false, `
		create table leads as select n::int2 as n, md5(n::text)::uuid as uuid, (n * 1.5) as numeric, '"{a\,' || n as text,
			'2025-03-01Z'::timestamptz + n * interval '1 day' as moment, '2025-03-01'::date + n as day from generate_series(1, 2) n`)
	for _, key := range []string{"n", "uuid", "numeric", "text", "moment", "day"} {
		here, there := f.Open(f.Dataset("leads", key), shanghai), f.Open(f.Dataset("leads", key), time.UTC)
		keys := f.Scan(here, dataset.Query{})
		require.Len(t, keys, 2)
		testbed.Exec(t, f.Own, `insert into member_tag values ('leads', ?, 'hot', 'one')`, keys[1])
		assert.Equal(t, keys[:1], f.Scan(there, dataset.Query{Keys: keys[:1]}), key)
		here.Close(t.Context())
		there.Close(t.Context())
		tagged := f.Open(f.Dataset("leads", key), time.UTC)
		assert.Equal(t, keys[1:], f.Scan(tagged, f.Where(tagged, "tags", "contains", "hot")), key)
		tagged.Close(t.Context())
	}
}
