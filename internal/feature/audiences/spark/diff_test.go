package spark_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/testbed"
)

// hooks are steps that need records.
func hooks(t *testing.T) []string {
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(receiver.Close)
	steps := ": [{action: http, with: {url: " + receiver.URL + "}}]"
	return []string{"onEnter" + steps, "onLeave" + steps}
}

func TestSparksDiffEqualsPostgreSQLs(t *testing.T) {
	t.Parallel()
	leads := func(hot string) string {
		return `select concat('k', n) as id, concat('lead ', n) as name, ` + hot + ` as hot from upto(100)`
	}
	also := func(keys ...string) string {
		return ` union all select id, 'odd', true from (values (` + strings.Join(keys, "), (") + `)) odd (id)`
	}
	s := newSite(t, leads("n <= 50"), hooks(t)...)
	s.requireSame(s.run(0, "here"), s.run(0, "there"))

	odd := also(`''`, `' '`, `'K20'`, `'k20 '`, `'线索,${x}'`, `repeat('x', 1000)`)
	for _, day := range []struct {
		name, query      string
		want             movement
		returned, status int
	}{
		{"some move", leads("n between 11 and 55") + odd, movement{51, 11, 10}, 21, 0},
		{"none moves", leads("n between 11 and 55") + odd, movement{51, 0, 0}, 0, 0},
		// A member's key and a newcomer's are repeated, and the keyless rows come back as one.
		{"bad keys", leads("n between 11 and 56") + also(`'k11'`, `'k56'`, `'k56'`, `null`, `repeat('x', 1001)`), movement{44, 0, 6}, 9, 3},
		{"all are new", leads("n > 90"), movement{10, 10, 45}, 55, 0},
		{"all leave", leads("false"), movement{0, 0, 10}, 10, 0},
	} {
		t.Log(day.name)
		s.fill(day.query)
		there := s.run(day.status, "there")
		s.requireSame(s.run(day.status, "here"), there)
		assert.Equal(t, day.want, there.movement)
		assert.Equal(t, day.returned, there.Counters.Returned)
	}

	s.fill(leads("true") + " where false")
	assert.True(t, s.run(3, "there").Held, "the table is empty")
}

func TestOnlyTheChangesComeBack(t *testing.T) {
	t.Parallel()
	// The keys do not compress, and fill several chunks.
	const leads, keyBytes = `select concat(md5(concat(n)), md5(concat(-n)), md5(concat(n, 'x')), md5(concat(n, 'y'))) as id, %s as hot from upto(30010)`, 30_000 * 128
	s := newSite(t, fmt.Sprintf(leads, "n <= 30000"))
	s.requireSame(s.run(0, "here"), s.run(0, "there"))
	require.Greater(t, s.relay.Sent(), int64(keyBytes), "at first, all are changes")

	s.fill(fmt.Sprintf(leads, "n > 10"))
	before := s.relay.Sent()
	assert.Equal(t, 30_000, testbed.JSON[struct{ Count int }](t, s.Run(0, "preview", "audience/there", "--json")).Count)
	there := s.run(0, "there")
	assert.Less(t, s.relay.Sent()-before, int64(keyBytes/50))
	s.requireSame(s.run(0, "here"), there)
	assert.Equal(t, movement{30_000, 10, 10}, there.movement)
	assert.Equal(t, 20, there.Counters.Returned)
}

func TestARuleOnTagsIsDiffedHere(t *testing.T) {
	t.Parallel()
	s := newSite(t, `select n as id, true as hot from upto(5)`)
	s.Apply(0, "kind: Audience\nname: tagged\nspec: {dataset: there, rule: {combinator: and, rules: [{field: tags, operator: contains, value: vip}]}}")
	testbed.Exec(t, s.DB, `insert into member_tag values ('there', '2', 'vip', 'other'), ('there', '9', 'vip', 'other')`)
	r := s.run(0, "tagged")
	assert.Equal(t, movement{1, 1, 0}, r.movement)
	assert.Zero(t, r.Counters.Returned)
}

func TestAKeyThatIsNotTextIsSkipped(t *testing.T) {
	t.Parallel()
	s := newSite(t, `select 'a' as id, true as hot`, hooks(t)...)
	s.sql(`insert into leads values (concat('a', chr(0), 'b'), true), (string(x'ff'), true)`)
	for _, want := range []movement{{1, 1, 0}, {1, 0, 0}} { // the first is streamed, the second diffed in Spark
		r := s.run(3, "there")
		assert.Equal(t, want, r.movement)
		assert.Equal(t, 2, r.Counters.Skipped)
	}
}

func TestNewcomersAreTheMatchesThatAreNoMembers(t *testing.T) {
	t.Parallel()
	f := newFixture(t, `create table leads using parquet as select id from range(1, 6)`)
	reader := f.Open(f.Dataset(f.leads, "id"), time.UTC)
	where := f.Where(reader, "id", ">", 1).Where
	diff, err := dataset.DifferOf(reader, rule.Condition{}).Compare(t.Context(), where, func(each func([]byte) error) (err error) {
		for n := 4; n < 8000 && err == nil; n++ { // long enough for a union of chunks that nests
			err = each([]byte(strconv.Itoa(n) + strings.Repeat(" ", min(n-4, 900))))
		}
		return err
	})
	require.NoError(t, err)
	var records []string
	require.NoError(t, diff.Newcomers(t.Context(), func(row dataset.Row) error {
		records = append(records, string(row.Record))
		return nil
	}))
	assert.ElementsMatch(t, []string{`{"id":2}`, `{"id":3}`, `{"id":5}`}, records)
}
