package opensearch_test

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/testbed"
)

// withoutTiebreaker is the address of the server as one from before _shard_doc.
func withoutTiebreaker(t testing.TB, server string) string {
	proxy := proxyTo(t, server, func(path string, answer []byte) []byte {
		if path == "/" {
			return []byte(`{"version": {"distribution": "opensearch", "number": "2.19.0"}}`)
		}
		return answer
	})
	return serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the server refuses one that is cut short
		if r.Body = io.NopCloser(bytes.NewReader(body)); bytes.Contains(body, []byte("_shard_doc")) {
			refuse(w, http.StatusBadRequest, "query_shard_exception", "No mapping found for [_shard_doc] in order to sort on")
		} else {
			proxy.ServeHTTP(w, r)
		}
	}))
}

func TestAReaderSeesOnePointInTime(t *testing.T) {
	t.Parallel()
	// No page ends where the numbers of the two shards' documents do.
	i := newIndex(t, `"max_result_window": 3,`, `"id": {"type": "long"}`, series(10, 20, `{"id": %d}`)...)
	i.ask(http.MethodPut, "/_alias/"+i.name+"-all", "")
	readers := map[string]dataset.Reader{
		"OpenSearch":            open(t, i.server, i.name, "id"),
		"an earlier OpenSearch": open(t, withoutTiebreaker(t, i.server), i.name, "id"),
		"Elasticsearch":         open(t, asElasticsearch(t, i.server), i.name, "id"),
	}
	i.ask(http.MethodPut, "/_alias/"+i.name+"-few", `{"filter": {"range": {"id": {"lte": 2}}}}`)
	readers["Elasticsearch, where OpenSearch would scroll"] = open(t, asElasticsearch(t, i.server), i.name+"-all", "id")
	i.put(2, series(100, 30, `{"id": %d}`)...)
	s := newSite(t, i.server)
	for name, r := range readers {
		assert.Equal(t, series(10, 20, "%d"), s.Scan(r, dataset.Query{}), name)
		assert.Equal(t, series(10, 20, `%d{"id":%[1]d}`), s.Scan(r, dataset.Query{Records: true}), name)
	}
}

func TestShardsThatCanFillAPageWithOneTieAreReadWhole(t *testing.T) {
	t.Parallel()
	i := newIndex(t, `"max_result_window": 1,`, `"id": {"type": "long"}`, series(1, 9, `{"id": %d}`)...)
	s := newSite(t, i.server)
	for _, address := range []string{i.server, asElasticsearch(t, i.server), withoutTiebreaker(t, i.server)} {
		assert.Equal(t, series(1, 9, "%d"), s.Scan(open(t, address, i.name, "id"), dataset.Query{}))
	}
}

func TestAUserWhoMayReadOnlyAnAliasScrolls(t *testing.T) {
	t.Parallel()
	i := numbered(t, 250)
	proxy := proxyTo(t, i.server, unchanged)
	r := open(t, asElasticsearch(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/_search" {
			refuse(w, http.StatusForbidden, "security_exception", "action [indices:data/read/search] is unauthorized")
		} else {
			proxy.ServeHTTP(w, r)
		}
	}))), i.name, "id")
	rows, err := count(t, r, dataset.Query{})
	require.NoError(t, err)
	assert.Equal(t, 250, rows)
	testbed.Until(t, "the point in time is closed", func() bool { return i.stats().Open == 0 })
}

func TestAnIndexThatJoinsAsTheReadBeginsIsNotMissed(t *testing.T) {
	everyWay(t, func(t *testing.T, through func(string) string) {
		old, young := numbered(t, 1), numbered(t, 1)
		alias := old.name + "-all"
		old.ask(http.MethodPut, "/_alias/"+alias, "")
		var joined atomic.Bool
		address := through(serve(t, proxyTo(t, old.server, func(path string, answer []byte) []byte {
			if strings.HasSuffix(path, alias) && !joined.Swap(true) {
				young.ask(http.MethodPut, "/_alias/"+alias, "")
			}
			return answer
		})))
		r, err := tryOpen(t, address, alias, "id")
		if err == nil {
			_, err = count(t, r, dataset.Query{})
		}
		requirePassing(t, err, "its indices changed")
		rows, err := count(t, open(t, address, alias, "id"), dataset.Query{})
		require.NoError(t, err)
		assert.Equal(t, 2, rows)
	})
}

func TestAnIndexThatIsDeletedDuringAReadFailsOnlyThatAttempt(t *testing.T) {
	t.Parallel()
	kept := numbered(t, 1)
	expiring := index{t, kept.server, kept.name + "-old"}
	expiring.ask(http.MethodPut, "", `{"settings": {"number_of_replicas": 0}}`)
	r := open(t, asElasticsearch(t, kept.server), kept.name+"*", "id")
	expiring.ask(http.MethodDelete, "", "")
	_, err := count(t, r, dataset.Query{})
	requirePassing(t, err, expiring.name)
}
