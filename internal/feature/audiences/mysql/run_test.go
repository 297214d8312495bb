package mysql_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

// siteWithAudience has the audience hot, of a table at a URL.
func siteWithAudience(t testing.TB, url, table string) *testbed.Site {
	t.Helper()
	site := testbed.NewSite(t).With("SLUICE_SECRET_URL=" + url)
	site.Apply(0,
		`{kind: Connection, name: crm, spec: {driver: mysql, url: "${secret:URL}"}}`,
		`{kind: Dataset, name: leads, spec: {connection: crm, table: `+table+`, key: id}}`,
		`{kind: Audience, name: hot, spec: {dataset: leads, rule: {combinator: and, rules: [{field: hot, operator: "=", value: true}]},
  onLeave: [{action: untag, with: {tag: hot}}], hold: {maxLeft: none, maxEntered: none}, policy: {retry: {max: 0}}}}`)
	return site
}

func TestAConnectionCutInMidReadChangesNoMember(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, numbered("20000")+`update leads set hot = id <= 100`)
	relay := testbed.NewRelay(t, db.url)
	site := siteWithAudience(t, relay.URL, "leads")
	members := func() []int {
		return testbed.Value[[]int](t, site.DB, `select unnest(array[count(*), min(key::int)]) from sluice.member`)
	}
	site.Run(0, "run", "audience/hot")

	db.exec(`update leads set hot = id > 50`)
	relay.CutAfter(100_000)
	cut := site.Run(1, "run", "audience/hot")
	assert.Contains(t, cut.Stdout+cut.Stderr, "read `leads`: the connection was lost")
	assert.Equal(t, []int{100, 1}, members())

	relay.Mend()
	site.Run(0, "run", "audience/hot")
	assert.Equal(t, []int{19_950, 51}, members())
}

func TestCancellingARunStopsItsQuery(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, numbered("1000")+busy)
	site := siteWithAudience(t, db.url, "busy")
	run := site.Start("run", "audience/hot")
	testbed.Until(t, "the query runs", func() bool { return db.running() == 1 })
	site.Run(0, "runs", "cancel", testbed.Value[string](t, site.DB, `select id::text from sluice.run`))
	testbed.Until(t, "the query has stopped", func() bool { return db.running() == 0 })
	assert.NotZero(t, run.Wait().Status)
}

func TestOnEachAloneGetsEveryRecordAsTheMatchesGrow(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, `create table leads (id varchar(9), labels json); create table sent (id text, labels text);
		insert into leads values ('a', '["x"]'), ('nothing', 'null'), ('nul\0', '["x"]')`)
	site := testbed.NewSite(t).With("SLUICE_SECRET_URL=" + db.url)
	site.Apply(0, `{kind: Connection, name: crm, spec: {driver: mysql, url: "${secret:URL}"}}`,
		`{kind: Dataset, name: labelled, spec: {connection: crm, table: leads, key: id, fields: [{name: labels, type: list}]}}`,
		`{kind: Audience, name: each, spec: {dataset: labelled, rule: {field: labels, operator: notNull}, policy: {retry: {max: 0}},
		onEach: [{action: sql, with: {connection: crm, sql: "insert into sent values (:key, :record.labels)"}}]}}`)
	site.Run(3, "run", "audience/each") // for the key that is not text
	db.exec(`update leads set id = 'b' where id like 'nul%'`)
	site.Run(0, "run", "audience/each")
	var sent string
	require.NoError(t, testbed.OpenMySQL(t, db.url).QueryRowContext(t.Context(), `select group_concat(id, labels order by id) from sent`).Scan(&sent))
	assert.Equal(t, `a["x"],a["x"],b["x"]`, sent)
}
