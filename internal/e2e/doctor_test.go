package e2e_test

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

func TestDoctorLogsInAsTheUsersRoleOnceItIsNeeded(t *testing.T) {
	t.Parallel()
	site := testbed.NewSite(t)
	assert.NotContains(t, site.Run(3, "doctor").Stdout, "users' role") // 3, since the tests turn fsync off
	for kind, spec := range map[string]string{
		"Script": `{sql: select 1}`, "Parameter": `{query: select 1}`, "Destination": `{action: sql, with: {sql: select 1}}`,
		"Audience": `{dataset: jobs, rule: {field: name, operator: notNull}, onEnter: [{action: sql, with: {sql: select 1}}]}`,
	} {
		site.Apply(0, `{kind: `+kind+`, name: it, spec: `+spec+`}`)
		assert.Regexp(t, `users' role.*sluice_user_sql_`, site.Run(3, "doctor").Stdout, kind)
		site.Run(0, "delete", kind+"/it")
	}
	stale := site.With("SLUICE_USER_SQL_URL=" + testbed.EmptyDatabaseURL(t))
	assert.Regexp(t, `users' role.*leads to another database`, stale.Run(1, "doctor").Stdout)
}

func TestDoctorChecksTheGrants(t *testing.T) {
	t.Parallel()
	site := testbed.NewSite(t)
	testbed.Exec(t, site.DB, `create role doctors_reader`)
	for _, step := range []struct {
		grant, finding string
		status         int // 3 at best, since the tests turn fsync off
	}{
		{`select on sluice.run`, `ok +grants .*: doctors_reader`, 3},
		{`delete on job`, `warning +grants .*revoke delete on table public.job from doctors_reader`, 3},
		{`insert on sluice.token`, `failed +grants .*revoke all on all tables in schema sluice from doctors_reader`, 1},
	} {
		testbed.Exec(t, site.DB, `grant `+step.grant+` to doctors_reader`)
		assert.Regexp(t, step.finding, site.Run(step.status, "doctor").Stdout)
	}
}
