package opensearch_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

// elasticsearch makes an OpenSearch server speak as Elasticsearch is documented to, since no Elasticsearch can be
// installed for the tests. The searches are the real server's. Its user has no cluster privilege, and each search gives
// the point in time a new id, after which the old one is refused.
type elasticsearch struct {
	t      testing.TB
	server http.Handler
	// mappings, by index, take the place of the server's own.
	mappings map[string]string

	mu     sync.Mutex
	latest map[string]int // by OpenSearch's id of a point in time, how many ids it has had
}

func asElasticsearch(t testing.TB, server string) string { return withMappings(t, server, nil) }

func withMappings(t testing.TB, server string, mappings map[string]string) string {
	return serve(t, &elasticsearch{t: t, server: proxyTo(t, server, unchanged), mappings: mappings, latest: map[string]int{}})
}

var (
	relayedID = regexp.MustCompile(`"id":"(\d+)~([^"]+)"`)
	ownID     = regexp.MustCompile(`"pit_id":"([^"]+)"`)
)

func (e *elasticsearch) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-elastic-product", "Elasticsearch")
	body, _ := io.ReadAll(r.Body) // the server refuses one that is cut short
	var id string
	if given := relayedID.FindSubmatch(body); given != nil {
		if id = string(given[2]); string(given[1]) != e.count(id, 0) {
			refuse(w, http.StatusBadRequest, "illegal_argument_exception", "the id is not the latest")
			return
		}
		// Elasticsearch adds the tiebreaker by itself.
		body = []byte(strings.NewReplacer(string(given[0]), `"id":"`+id+`"`, `"sort":["_doc"]`, `"sort":["_doc","_shard_doc"]`).Replace(string(body)))
	}
	index, opens := strings.CutSuffix(r.URL.Path, "/_pit")
	switch {
	case r.URL.Path == "/":
		refuse(w, http.StatusForbidden, "security_exception", "action [cluster:monitor/main] is unauthorized")
		return
	case strings.HasSuffix(r.URL.Path, "/point_in_time"), opens && index != "" && (len(r.URL.Query()) != 1 || !r.URL.Query().Has("keep_alive")):
		refuse(w, http.StatusBadRequest, "illegal_argument_exception", "no such route or parameter")
		return
	case opens && index == "":
		r.URL.Path, body = "/_search/point_in_time", []byte(`{"pit_id": ["`+id+`"]}`)
	case opens:
		r.URL.Path, r.URL.RawQuery = index+"/_search/point_in_time", r.URL.RawQuery+"&allow_partial_pit_creation=false"
	}
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	recorded := httptest.NewRecorder()
	e.server.ServeHTTP(recorded, r)
	answer := recorded.Body.Bytes()
	if own := ownID.FindSubmatch(answer); own != nil && r.Method == http.MethodPost {
		renewed := `"` + e.count(string(own[1]), 1) + "~" + string(own[1]) + `"`
		if answer = bytes.Replace(answer, own[0], []byte(`"pit_id":`+renewed), 1); opens {
			answer = []byte(`{"id":` + renewed + `}`)
		}
	}
	if e.mappings != nil && r.Method == http.MethodGet && recorded.Code == http.StatusOK {
		answer = e.remap(answer)
	}
	w.WriteHeader(recorded.Code)
	_, _ = w.Write(answer) // the driver may have hung up
}

// count adds to the number of ids that a point in time has had, and returns it.
func (e *elasticsearch) count(id string, more int) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.latest[id] += more
	return strconv.Itoa(e.latest[id])
}

func (e *elasticsearch) remap(answer []byte) []byte {
	var indices map[string]json.RawMessage
	assert.NoError(e.t, json.Unmarshal(answer, &indices)) //nolint:testifylint // a server's goroutine cannot end the test
	for name := range indices {
		indices[name] = json.RawMessage(e.mappings[name])
	}
	answer, err := json.Marshal(indices)
	assert.NoError(e.t, err)
	return answer
}

func refuse(w http.ResponseWriter, status int, kind, reason string) {
	http.Error(w, `{"error": {"type": "`+kind+`", "reason": "`+reason+`"}}`, status)
}
