package opensearch_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/dataset/datasettest"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/feature/audiences"
	"github.com/sluice/sluice/internal/feature/audiences/opensearch"
	"github.com/sluice/sluice/internal/feature/tables"
	"github.com/sluice/sluice/internal/shell/program/programtest"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
)

func TestMain(m *testing.M) { programtest.Main(m, tables.New, audiences.New) }

// index is one of a test's own.
type index struct {
	t            testing.TB
	server, name string
}

// newIndex has two shards, and those settings and fields.
func newIndex(t testing.TB, settings, properties string, documents ...string) index {
	t.Helper()
	i := index{t, testbed.OpenSearchURL(t), "test-" + models.NewID()}
	i.ask(http.MethodPut, "", `{"settings": {`+settings+` "number_of_shards": 2, "number_of_replicas": 0}, "mappings": {"properties": {`+properties+`}}}`)
	t.Cleanup(func() { i.ask(http.MethodDelete, "", "") })
	i.put(1, documents...)
	return i
}

// numbered has documents whose id counts from 1, and is read in pages of 100.
func numbered(t testing.TB, count int) index {
	t.Helper()
	return newIndex(t, `"max_result_window": 100,`, `"id": {"type": "long"}`, series(1, count, `{"id": %d}`)...)
}

func series(first, count int, format string) (texts []string) {
	for n := range count {
		texts = append(texts, fmt.Sprintf(format, first+n))
	}
	return texts
}

func (i index) ask(method, path, body string) []byte {
	i.t.Helper()
	return testbed.AskOpenSearch(i.t, method, i.server+"/"+i.name+path, body)
}

// put writes documents whose _id counts from first.
func (i index) put(first int, documents ...string) {
	i.t.Helper()
	var bulk strings.Builder
	for n, document := range documents {
		fmt.Fprintf(&bulk, "{\"index\": {\"_id\": \"%d\"}}\n%s\n", first+n, document)
	}
	if documents != nil {
		require.JSONEq(i.t, `{}`, string(i.ask(http.MethodPost, "/_bulk?refresh=true&filter_path=items.*.error", bulk.String())))
	}
}

type searchStats struct {
	Open    int `json:"open_contexts"`
	Running int `json:"query_current"`
	Done    int `json:"query_total"`
}

func (i index) stats() searchStats {
	var stats struct {
		All struct{ Total struct{ Search searchStats } } `json:"_all"`
	}
	require.NoError(i.t, json.Unmarshal(i.ask(http.MethodGet, "/_stats/search", ""), &stats))
	return stats.All.Total.Search
}

func newSite(t *testing.T, address string) *datasettest.Site {
	t.Helper()
	return datasettest.NewSite(t, connection.OpenSearch, opensearch.Open, address)
}

func tryOpen(t *testing.T, address, table, key string, fields ...rule.Field) (dataset.Reader, error) {
	reader, err := opensearch.Open(t.Context(), address, dataset.Dataset{Spec: dataset.Spec{Table: table, Key: key, Fields: fields}}, time.UTC)
	if err == nil {
		t.Cleanup(func() { reader.Close(t.Context()) })
	}
	return reader, err
}

func open(t *testing.T, address, table, key string, fields ...rule.Field) dataset.Reader {
	t.Helper()
	reader, err := tryOpen(t, address, table, key, fields...)
	require.NoError(t, err)
	return reader
}

func count(t *testing.T, reader dataset.Reader, query dataset.Query) (rows int, err error) {
	err = reader.Scan(t.Context(), query, func(dataset.Row) error { rows++; return nil })
	return rows, err
}

// proxyTo passes requests on, and the answers as change leaves them.
func proxyTo(t testing.TB, server string, change func(path string, answer []byte) []byte) http.Handler {
	target, err := url.Parse(server)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = &http.Transport{DisableKeepAlives: true, DisableCompression: true}
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy.ModifyResponse = func(response *http.Response) error {
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		answer = change(response.Request.URL.Path, answer)
		response.Body = io.NopCloser(bytes.NewReader(answer))
		response.Header.Set("Content-Length", strconv.Itoa(len(answer)))
		return err
	}
	return proxy
}

func unchanged(_ string, answer []byte) []byte { return answer }

func serve(t testing.TB, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// scrolling is the address of the server as one that has no point in time.
func scrolling(t testing.TB, server string) string {
	proxy := proxyTo(t, server, unchanged)
	return serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/point_in_time") {
			w.WriteHeader(http.StatusBadRequest)
		} else {
			proxy.ServeHTTP(w, r)
		}
	}))
}

// bothWays runs a test at a point in time and with a scroll. through gives the address by which to read a server.
func bothWays(t *testing.T, test func(t *testing.T, through func(server string) string)) {
	t.Helper()
	t.Parallel()
	t.Run("point in time", func(t *testing.T) { test(t, func(server string) string { return server }) })
	t.Run("scroll", func(t *testing.T) { test(t, func(server string) string { return scrolling(t, server) }) })
}

// everyWay runs a test both ways, and at Elasticsearch's point in time.
func everyWay(t *testing.T, test func(t *testing.T, through func(server string) string)) {
	t.Helper()
	bothWays(t, test)
	t.Run("Elasticsearch", func(t *testing.T) { test(t, func(server string) string { return asElasticsearch(t, server) }) })
}
