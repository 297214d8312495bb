package spark_test

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/dataset/datasettest"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/platform/fault"
)

func TestFieldsAreReadFromTheTable(t *testing.T) {
	t.Parallel()
	f := newFixture(t, `
		create table leads (id int, n bigint, f float, d decimal(20, 10), ok boolean, day date, list array<int>, code char(3),
			home struct<city: string>, attrs map<string, int>, blob binary, tags string) using parquet`, `
		insert into leads values (1, 9007199254740993, 0.1, 0.0000000001, true, date'2025-03-01', array(1, 2), 'a', struct('"'), map('a', 1), x'ff', 'x'),
			(null, null, null, null, null, null, null, null, null, null, null, null)`)
	reader := f.Open(f.Dataset(f.leads, "id"), datasettest.Shanghai())
	var fields []string
	for _, field := range reader.Fields() {
		fields = append(fields, field.Name+":"+string(field.Type))
	}
	assert.Equal(t, "id:number n:number f:number d:number ok:boolean day:datetime list:list code:string home.city:string attrs:string tags:list",
		strings.Join(fields, " "))
	assert.Equal(t, []string{
		`1{"id":1,"n":9007199254740993,"f":0.1,"d":0.0000000001,"ok":true,"day":"2025-03-01T00:00:00+08:00","list":["1","2"],"code":"a",` +
			`"home.city":"\"","attrs":"{\"a\":1}"}`,
		`∅{"id":null,"n":null,"f":null,"d":null,"ok":null,"day":null,"list":null,"code":null,"home.city":null,"attrs":null}`,
	}, f.Scan(reader, dataset.Query{Records: true}))
}

func TestOddNamesAndValuesStayText(t *testing.T) {
	t.Parallel()
	const value = `${env:HOME}' :p1 \`
	f, path := newFixture(t), filepath.Join(t.TempDir(), "v1.2 leads.parquet")
	f.bound([]string{value}, "create table `select` using parquet location '"+path+"' as "+
		"select 'k' as `Key?😀`, :p1 as `a``%s :p1`, :p1 as `a.b`, map('it\\'s\\\\.?', :p1) as t")
	fields := []rule.Field{{Name: "a`%s :p1", Type: rule.String}, {Name: "a.b", Type: rule.String}, {Name: "c", Column: `t.it's\.?`, Type: rule.String}}
	for _, table := range []string{"spark_catalog." + f.name + ".select", "parquet.`" + path + "`"} {
		reader := f.Open(f.Dataset(table, "Key?😀", fields...), time.UTC)
		for _, field := range fields {
			assert.Equal(t, []string{"k"}, f.Scan(reader, f.Where(reader, field.Name, "=", value)), table)
		}
	}
}

func TestAColumnIsReadAsItsFieldsType(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	many := make([]int, 1500)
	for i := range many {
		many[i] = i + 2
	}
	for i, test := range []struct {
		columnType, values string
		as                 rule.Type
		operator           string
		value              any
		want               string // the places of the values that match
	}{
		{"int", "10|21", rule.String, "contains", 1, "1 2"},
		{"smallint", "1|2", rule.Number, "in", []any{1.5, 2, 1 << 40, "1e30"}, "2"},
		{"int", "1|2", rule.Number, "notIn", many, "1"},
		{"string", "1|2", rule.String, "in", many, "2"},
		{"smallint", "0|2", rule.Boolean, "=", true, "2"},
		{"decimal(3, 1)", "0.1|99.9", rule.Number, ">", "0.0" + strings.Repeat("9", 50), "1 2"},
		{"float", "0.1|0.2", rule.Number, "<=", 0.1, "1"},
		{"double", "0.1|1e300", rule.Number, ">", strings.Repeat("9", 100) + "e99", "2"},
		{"timestamp_ntz", "2025-03-01 08:00|2025-03-01 00:00", rule.Datetime, "=", "2025-03-01T00:00:00Z", "1"},
		{"date", "2025-03-01|2025-03-02", rule.Datetime, "<", "2025-03-01T16:00:00Z", "1"},
		{"string", "a, b| b|ab|,", rule.List, "contains", "b", "1 2"},
		{"string", "a||, ,", rule.List, "null", nil, "2 3"},
		{"string", "TRUE|1|0|maybe", rule.Boolean, "!=", true, "3 4"},
		{"string", " 1e1 |10.0|ten||1,0|\u300010|1e9999", rule.Number, "=", 10, "1 2"},
		{"string", "2024-02-29|2000-02-29 8:05|2025-12-31T23:59:59.5Z|2025-04-30 08:05:00 +0530|2025-04-30T08:05+08:00", rule.Datetime, "notNull", nil, "1 2 3 4 5"},
		{"string", "0000-00-00 00:00:00|2025-02-29|2025-03-01 or so|2025-03-01 25:00|now|2025", rule.Datetime, "notNull", nil, ""},
	} {
		table := fmt.Sprint(f.name, ".t", i)
		f.sql(fmt.Sprintf(`create view %s as select pos + 1 as id, cast(col as %s) as c from posexplode(split('%s', '[|]'))`, table, test.columnType, test.values))
		reader := f.Open(f.Dataset(table, "id", rule.Field{Name: "c", Type: test.as}), datasettest.Shanghai())
		assert.Equal(t, test.want, strings.Join(f.Scan(reader, f.Where(reader, "c", test.operator, test.value)), " "), "%s %s", test.columnType, test.values)
	}
}

func TestAKeyIsTheSameInEveryZoneAndFindsItsRow(t *testing.T) {
	t.Parallel()
	f := newFixture(t, `create view leads as select id as n, id * 1.5 as decimal, timestamp_micros(1740787200000000 + id) as moment,
		date'2025-03-01' + int(id) as day from range(1, 3)`)
	for _, key := range []string{"n", "decimal", "moment", "day"} {
		keys := f.Scan(f.Open(f.Dataset(f.leads, key), datasettest.Shanghai()), dataset.Query{})
		require.Len(t, keys, 2)
		asked := []string{keys[0]}
		for n := range 1500 { // more than are bound one by one
			asked = append(asked, strconv.Itoa(n+10))
		}
		assert.Equal(t, keys[:1], f.Scan(f.Open(f.Dataset(f.leads, key), time.UTC), dataset.Query{Keys: asked}), key)
	}
}

func TestWhatIsMissingOrDoesNotFitIsRefusedByName(t *testing.T) {
	t.Parallel()
	f := newFixture(t, `create view leads as select 1 as id, array(1) as list, x'ff' as blob`)
	for _, table := range []string{f.name + ".gone", "nowhere.leads", "parquet.`" + t.TempDir() + "/gone`"} {
		_, err := f.TryOpen(f.Dataset(table, "id"), time.UTC)
		require.ErrorContains(t, err, "there is no table or view "+table)
		assert.Equal(t, fault.NotFound, fault.KindOf(err))
	}
	for spec, want := range map[string]string{
		"key: nope": "has no column nope: it has id, list, blob",
		"key: list": "a key is text, a number or a date",
		"key: id, fields: [{name: id.x, type: string}]": "has no column id.x",
		"key: id, fields: [{name: list, type: number}]": "the column list holds a list",
		"key: id, fields: [{name: blob, type: string}]": "the column blob holds bytes",
	} {
		_, err := f.Apply("Dataset", "leads", "{connection: crm, table: "+f.leads+", "+spec+"}")
		require.ErrorContains(t, err, want)
	}
}
