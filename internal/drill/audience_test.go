package drill

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/testbed"
)

const (
	allowance, span = 150, 300 * time.Millisecond

	// Each change of the clock's one row has a tenth of the leads enter, and a tenth leave.
	leadsTables = `
		create table clock as select 0 as tick;
		create view leads as select id, (id + tick) % 10 < 5 as hot from generate_series(1, 700) id, clock`
	hotLeads = `select id::text from leads where hot`

	audienceResources = `
kind: Dataset
name: leads
spec: {table: leads, key: id}
---
kind: Limit
name: crm
spec: {calls: %d, per: %s}
---
kind: Destination
name: crm
spec: {action: http, with: {url: %q, limit: crm, timeout: 1s}}
---
kind: Audience
name: hot
spec:
  dataset: leads
  rule: {combinator: and, rules: [{field: hot, operator: "=", value: true}]}
  onEnter: [{destination: crm}, {action: tag, with: {tag: hot}}]
  onLeave: [{destination: crm}, {action: untag, with: {tag: hot}}]
  hold: {maxLeft: none}
  policy: {retry: {max: 5, delay: 50ms}}
  schedule: {cron: "* * * * * *"}
`
)

// crm is the audience's receiver. It is slow and fails now and then, and goes by each member's highest sequence.
type crm struct {
	resources string

	mu       sync.Mutex
	arrivals []time.Time
	ids      map[int64]string // by sequence
	latest   map[string]move  // by key
	accepted map[int64]bool
	wrong    []string
}

type move struct {
	Type string
	Data struct {
		Key      string
		Sequence int64
	}
}

func newCRM(t *testing.T) *crm {
	c := &crm{ids: map[int64]string{}, latest: map[string]move{}, accepted: map[int64]bool{}}
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	c.resources = fmt.Sprintf(audienceResources, allowance, span, server.URL)
	return c
}

func (c *crm) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var m move
	if json.NewDecoder(r.Body).Decode(&m) != nil || !c.accept(m, r.Header) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	<-time.After(rand.N(20 * time.Millisecond))
}

func (c *crm) accept(m move, header http.Header) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A frozen worker may send a call after its time-out, which no limit can count.
	if sent, _ := strconv.ParseInt(header.Get("Webhook-Timestamp"), 10, 64); time.Since(time.Unix(sent, 0)) < time.Second {
		c.arrivals = append(c.arrivals, time.Now())
	}
	sequence, id := m.Data.Sequence, header.Get("Webhook-Id")
	before, repeat := c.ids[sequence]
	if repeat && before != id {
		c.wrong = append(c.wrong, before+" came again as "+id)
	}
	if c.ids[sequence] = id; !repeat && sequence%25 == 0 {
		return false
	}
	if c.accepted[sequence] = true; sequence > c.latest[m.Data.Key].Data.Sequence {
		c.latest[m.Data.Key] = m
	}
	return true
}

func (c *crm) check(t *testing.T, db *bun.DB) {
	c.mu.Lock()
	defer c.mu.Unlock()
	hot := testbed.Value[[]string](t, db, hotLeads)
	maps.DeleteFunc(c.latest, func(_ string, m move) bool { return m.Type == "audience.left" })
	assert.ElementsMatch(t, hot, slices.Collect(maps.Keys(c.latest)), "the members, as the receiver knows them")
	assert.ElementsMatch(t, hot, testbed.Value[[]string](t, db, `select key from member_tag`), "the tagged")
	assert.Empty(t, c.wrong)
	for _, sequence := range testbed.Value[[]int64](t, db, `select id from sluice.delivery where reply like 'HTTP%' and status = 'delivered'`) {
		assert.True(t, c.accepted[sequence], "delivery %d is recorded, and never arrived", sequence)
	}
	attempted := testbed.Value[[]int64](t, db, `select id from sluice.delivery where attempts > 0 order by id`)
	for sequence := range c.ids {
		_, recorded := slices.BinarySearch(attempted, sequence)
		assert.True(t, recorded, "delivery %d arrived, and is not recorded as attempted", sequence)
	}
	for i := allowance; i < len(c.arrivals); i++ {
		if !assert.GreaterOrEqual(t, c.arrivals[i].Sub(c.arrivals[i-allowance]), span, "the limit was passed at call %d", i) {
			break
		}
	}
	t.Logf("the audience made %d calls for %d deliveries", len(c.arrivals), len(c.ids))
}
