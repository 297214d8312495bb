package metrics_test

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/shell/program/programtest"
	"github.com/sluice/sluice/internal/testbed"
)

// process is one that listens.
type process struct {
	t   *testing.T
	url string
}

func start(t *testing.T, site *testbed.Site, role string) process {
	return process{t, site.Start(role, "--listen", "127.0.0.1:0").Logged("listening url=")}
}

// get sends no token.
func (p process) get(path string) (status int, body string) {
	request, err := http.NewRequestWithContext(p.t.Context(), http.MethodGet, p.url+path, nil)
	require.NoError(p.t, err)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	require.NoError(p.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(p.t, err)
	return response.StatusCode, string(content)
}

func (p process) status(path string) int {
	status, _ := p.get(path)
	return status
}

// scrape returns the series that begin with a prefix, by the rest of their names.
func (p process) scrape(prefix string) map[string]float64 {
	status, body := p.get("/metrics")
	require.Equal(p.t, http.StatusOK, status, body)
	return parse(p.t, body, prefix)
}

func parse(t *testing.T, body, prefix string) map[string]float64 {
	series := map[string]float64{}
	for line := range strings.SplitSeq(body, "\n") {
		if rest, found := strings.CutPrefix(line, prefix); found {
			gap := strings.LastIndex(rest, " ")
			value, err := strconv.ParseFloat(rest[gap+1:], 64)
			require.NoError(t, err)
			series[rest[:gap]] = value
		}
	}
	return series
}

func TestMain(m *testing.M) { programtest.Main(m) }
