package dashboards_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

var listening = regexp.MustCompile(`msg="Listening on".* address=(\S+)\s`)

// prometheus is a real server, with the project's configuration but for its target and its pace.
type prometheus struct {
	t   *testing.T
	url string
}

func startPrometheus(t *testing.T, target string) *prometheus {
	testbed.RequireSlow(t)
	dir := t.TempDir()
	config := strings.NewReplacer("sluice:8080", target, "scrape_interval: 15s", "scrape_interval: 1s").Replace(read(t, "prometheus/prometheus.yml"))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(config), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "alerts.yml"), []byte(read(t, "prometheus/alerts.yml")), 0o600))
	log, err := os.Create(filepath.Join(dir, "log"))
	require.NoError(t, err)
	defer log.Close()

	cmd := exec.CommandContext(t.Context(), "prometheus",
		"--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0")
	cmd.Dir, cmd.Stderr = dir, log
	require.NoError(t, cmd.Start(), "`make test-all` installs it")
	t.Cleanup(func() {
		_ = cmd.Wait() // the test's end kills it
		if t.Failed() {
			t.Log(read(t, log.Name()))
		}
	})
	p := &prometheus{t: t}
	testbed.Until(t, "Prometheus is ready", func() bool {
		logged := read(t, log.Name())
		if match := listening.FindStringSubmatch(logged); match != nil {
			p.url = "http://" + match[1]
		}
		return p.url != "" && strings.Contains(logged, "Server is ready")
	})
	return p
}

func (p *prometheus) query(expr string) model.Vector {
	p.t.Helper()
	return ask[struct{ Result model.Vector }](p, "query?query="+url.QueryEscape(expr)).Result
}

func ask[T any](p *prometheus, path string) T {
	p.t.Helper()
	request, err := http.NewRequestWithContext(p.t.Context(), http.MethodGet, p.url+"/api/v1/"+path, nil)
	require.NoError(p.t, err)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	require.NoError(p.t, err)
	defer response.Body.Close()
	var reply struct {
		Error string
		Data  T
	}
	require.NoError(p.t, json.NewDecoder(response.Body).Decode(&reply), path)
	require.Empty(p.t, reply.Error, path)
	return reply.Data
}

// by returns a query's values, each under those of some of its labels.
func (p *prometheus) by(expr string, labels ...model.LabelName) map[string]int {
	values := map[string]int{}
	for _, sample := range p.query(expr) {
		key := make([]string, len(labels))
		for i, label := range labels {
			key[i] = string(sample.Metric[label])
		}
		values[strings.Join(key, " ")] += int(sample.Value)
	}
	return values
}
