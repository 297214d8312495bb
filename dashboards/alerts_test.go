package dashboards_test

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type alert struct{ Alert, Expr string }

func alerts(t *testing.T) (all []alert) {
	for _, group := range readYAML[struct{ Groups []struct{ Rules []alert } }](t, "prometheus/alerts.yml").Groups {
		all = append(all, group.Rules...)
	}
	require.NotEmpty(t, all)
	return all
}

func TestSlowPromtoolPassesTheConfigAndTheAlerts(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{
		{"check", "config", "prometheus/prometheus.yml"},
		{"test", "rules", "prometheus/alerts_test.yml"},
	} {
		read(t, args[2]) // so that go test's cache sees a change to it
		output, err := exec.CommandContext(t.Context(), "promtool", args...).CombinedOutput()
		require.NoError(t, err, "promtool %s\n%s", args, output)
	}
}

func TestEachAlertIsTestedBothWaysAndDocumented(t *testing.T) {
	t.Parallel()
	type suite struct {
		Tests []struct {
			Cases []struct {
				Alertname string
				Expected  []any `yaml:"exp_alerts"`
			} `yaml:"alert_rule_test"`
		}
	}
	var firing, quiet []string
	for _, test := range readYAML[suite](t, "prometheus/alerts_test.yml").Tests {
		for _, c := range test.Cases {
			if len(c.Expected) > 0 {
				firing = append(firing, c.Alertname)
			} else {
				quiet = append(quiet, c.Alertname)
			}
		}
	}
	for _, a := range alerts(t) {
		assert.Contains(t, firing, a.Alert)
		assert.Contains(t, quiet, a.Alert)
		assert.Contains(t, read(t, "../docs/monitoring.md"), "`"+a.Alert+"`")
	}
}
