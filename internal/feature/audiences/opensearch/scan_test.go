package opensearch_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/testbed"
)

func TestNothingIsLeftOnTheServer(t *testing.T) {
	everyWay(t, func(t *testing.T, through func(string) string) {
		i := numbered(t, 450)
		r := open(t, through(i.server), i.name, "id")
		for limit, want := range map[int]int{0: 450, 1: 1, 150: 150, 1000: 450} {
			rows, err := count(t, r, dataset.Query{Limit: limit})
			require.NoError(t, err)
			assert.Equal(t, want, rows)
		}
		enough := errors.New("enough")
		require.ErrorIs(t, r.Scan(t.Context(), dataset.Query{}, func(dataset.Row) error { return enough }), enough)
		r.Close(t.Context())
		testbed.Until(t, "no context is open", func() bool { return i.stats().Open == 0 })
	})
}

func requirePassing(t *testing.T, err error, why string) {
	t.Helper()
	require.ErrorContains(t, err, why)
	require.True(t, fault.Transient(err), err)
}

func TestAnAnswerThatIsNotWholeIsAnError(t *testing.T) {
	everyWay(t, func(t *testing.T, through func(string) string) {
		i := numbered(t, 250)
		for why, change := range map[string][2]string{
			"timed out":                        {`"timed_out":false`, `"timed_out":true`},
			"only 1 of 2 shards":               {`"successful":2`, `"successful":1`},
			"counted 251 matches and sent 250": {`"value":250`, `"value":251`},
			"counted 249 matches and sent 250": {`"value":250`, `"value":249`},
		} {
			address := serve(t, proxyTo(t, through(i.server), func(path string, answer []byte) []byte {
				if strings.HasSuffix(path, "point_in_time") {
					return answer
				}
				return bytes.Replace(answer, []byte(change[0]), []byte(change[1]), 1)
			}))
			_, err := count(t, open(t, address, i.name, "id"), dataset.Query{})
			requirePassing(t, err, why)
		}
	})
}

func TestAnExpiredReadIsAnError(t *testing.T) {
	everyWay(t, func(t *testing.T, through func(string) string) {
		i := numbered(t, 250)
		var expired atomic.Bool
		address := through(serve(t, proxyTo(t, i.server, func(_ string, answer []byte) []byte {
			var ids struct {
				Scroll string `json:"_scroll_id"`
				Point  string `json:"pit_id"`
			}
			switch _ = json.Unmarshal(answer, &ids); {
			case ids.Scroll+ids.Point == "" || expired.Swap(true):
			case ids.Scroll != "":
				testbed.AskOpenSearch(t, http.MethodDelete, i.server+"/_search/scroll", `{"scroll_id": "`+ids.Scroll+`"}`)
			default:
				testbed.AskOpenSearch(t, http.MethodDelete, i.server+"/_search/point_in_time", `{"pit_id": ["`+ids.Point+`"]}`)
			}
			return answer
		})))
		_, err := count(t, open(t, address, i.name, "id"), dataset.Query{})
		requirePassing(t, err, "expired")
	})
}

func TestALostPageIsNotAskedForAgain(t *testing.T) {
	t.Parallel()
	i := numbered(t, 450)
	proxy := proxyTo(t, scrolling(t, i.server), unchanged)
	for name, lose := range map[string]func(http.ResponseWriter){
		"cannot reach": func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
		"(503)":        func(w http.ResponseWriter) { w.WriteHeader(http.StatusServiceUnavailable) },
	} {
		var asked atomic.Int32
		address := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost && r.URL.Path == "/_search/scroll" && asked.Add(1) == 1 {
				lose(w)
			} else {
				proxy.ServeHTTP(w, r)
			}
		}))
		_, err := count(t, open(t, address, i.name, "id"), dataset.Query{})
		requirePassing(t, err, name)
		assert.EqualValues(t, 1, asked.Load())
	}
}
