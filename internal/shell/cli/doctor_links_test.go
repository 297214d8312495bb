package cli_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/core/doctor"
	"github.com/sluice/sluice/internal/testbed"
)

// Nothing here is connected to: doctor logs in only at Connections, and these lack their secrets.
func TestDoctorNamesEachLinkThatIsNotVerified(t *testing.T) {
	t.Parallel()
	site := testbed.NewSite(t).With("SLUICE_SECRET_HOOK=http://hook.test/hunter2")
	const mail = `spec: {type: smtp, from: a@a.test, to: [b@a.test], url: `
	site.Apply(0,
		`{kind: Connection, name: shop, spec: {driver: mysql, url: "mysql://u:${secret:UNSET}@shop.test/d"}}`,
		`{kind: Connection, name: safe, spec: {driver: mysql, url: "mysql://u:${secret:UNSET}@shop.test/d?ca=/ca.pem"}}`,
		`{kind: Connection, name: lake, spec: {driver: spark, url: "sc://lake.test/;user_id=${secret:UNSET}"}}`,
		`{kind: Channel, name: relay, `+mail+`"smtp://relay.test"}}`,
		`{kind: Channel, name: safe, `+mail+`"smtp://relay.test?ca=/ca.pem"}}`,
		`{kind: Channel, name: hook, spec: {type: webhook, url: "${secret:HOOK}"}}`,
		`{kind: Plan, name: feed, spec: {source: "http://git.test/alpha/data"}}`,
		`{kind: Destination, name: crm, spec: {action: http, with: {url: "http://crm.test/pool"}}}`,
		`{kind: Destination, name: near, spec: {action: http, with: {url: "http://localhost/pool"}}}`)

	result := site.Run(3, "doctor", "--json")
	hosts := map[string]string{}
	for _, check := range testbed.JSON[doctor.Findings](t, result).Checks {
		if name, isLink := strings.CutPrefix(check.Name, "link "); isLink {
			assert.Equal(t, doctor.Warning, check.Health)
			hosts[name] = strings.Fields(check.Detail)[3]
		}
	}
	assert.Equal(t, map[string]string{
		"connection/shop": "shop.test", "connection/lake": "lake.test", "channel/relay": "relay.test", "channel/hook": "hook.test",
		"plan/feed": "git.test", "destination/crm": "crm.test",
	}, hosts)
	assert.NotContains(t, result.Stdout, "hunter2")
}
