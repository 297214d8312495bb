package action_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/action"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// configure has no transport and no database, so it would panic on a call.
func configure(t *testing.T, name, with string) (*action.Configured, error) {
	t.Helper()
	catalogue := action.Catalogue{}
	require.NoError(t, catalogue.Register(action.Tag(&dataset.Service{}), action.Untag(&dataset.Service{}), action.HTTP(nil, nil), action.SQL(nil)))
	return catalogue.Configure(action.Spec{Action: name, With: json.RawMessage(with)}, nil)
}

func TestARefusalNamesItsField(t *testing.T) {
	t.Parallel()
	const url = `{"url": "${secret:URL}", `
	for _, test := range [][3]string{
		{"mail", ``, `action: "mail" is not an action here: choose one of http, sql, tag, untag, or run every process as the binary that has it`},
		{"tag", `[]`, "with: expected fields"},
		{"tag", ``, "with.tag: a tag has 1 to 100 characters"},
		{"untag", `{"tag": "a,b"}`, "with.tag: a tag has"},
		{"tag", `{"tag": "a "}`, "with.tag: a tag has"},
		{"tag", `{"tag": 1}`, "with.tag: expected string, found number"},
		{"tag", `{"tags": "a"}`, "with.tags: unknown field"},
		{"http", url + `"batch": 1001}`, "with.batch: it must be from 1 to 1000"},
		{"http", url + `"concurrency": -1}`, "with.concurrency: it must be from 1"},
		{"http", url + `"timeout": 5}`, "with.timeout: 5 is not what it takes"},
		{"http", url + `"timeout": "0s"}`, `with.timeout: "0s" is not a length of time`},
		{"http", `{}`, "with.url: expected ${secret:NAME}, or a URL"},
		{"http", `{"url": "https:///a"}`, "with.url: it names no host"},
		{"http", `{"url": "https://h.invalid/{{key}}"}`, "with.url: only the body"},
		{"http", `{"url": "https://u:made-up@h.invalid"}`, "with.url: secrets are never stored"},
		{"http", url + `"secret": "made-up"}`, "secrets are never stored"},
		{"http", url + `"headers": {"X-Api-Key": "made-up"}}`, "with.headers.X-Api-Key: secrets are never stored"},
		{"http", url + `"headers": {"A": "b\r\nC: d"}}`, "with.headers.A: it is not a header"},
		{"http", url + `"method": "GET"}`, "with.method: choose POST"},
		{"http", url + `"body": "{{key}}"}`, "with.body: write it as fields"},
		{"http", url + `"body": {"{{key}}": 1}}`, "with.body: a field's name cannot be a value"},
		{"http", url + `"body": ["{{key.x}}"]}`, "with.body: there is no value named key.x"},
		{"http", url + `"body": ["${secret:A}"]}`, "with.body: it cannot hold a secret"},
		{"sql", `{}`, "with.sql: it holds no statement"},
		{"sql", `{"sql": "select :kye"}`, "with.sql: there is no value named kye"},
		{"sql", `{"sql": "select '${secret:A}'"}`, "with.sql: it cannot hold a secret"},
	} {
		_, err := configure(t, test[0], test[1])
		require.ErrorContains(t, err, test[2])
		assert.NotContains(t, err.Error(), "made-up")
	}
	err := action.Catalogue{}.Register(action.Tag(&dataset.Service{}), action.Tag(&dataset.Service{}))
	require.ErrorContains(t, err, "a name of its own")
}

func TestPacingAndTraits(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name, with string
		pacing     action.Pacing
		traits     action.Traits
	}{
		{"tag", `{"tag": "a"}`, action.Pacing{Batch: 1000, Concurrency: 1, Timeout: "10s"}, action.Traits{Target: "a", Local: true, OnlyNames: true}},
		{
			"sql", `{"sql": "select", "connection": "crm"}`,
			action.Pacing{Batch: 1, Concurrency: 8, Timeout: "10s"},
			action.Traits{Target: "crm select", Connection: "crm", SQL: "select", OnlyNames: true},
		},
		{
			"http", `{"url": "${secret:A}", "secret": "${secret:B}", "limit": "crm", "batch": 5, "concurrency": 2, "timeout": "1m"}`,
			action.Pacing{Limit: "crm", Batch: 5, Concurrency: 2, Timeout: "1m"},
			action.Traits{Target: "POST ${secret:A}"},
		},
	} {
		configured, err := configure(t, test.name, test.with)
		require.NoError(t, err)
		assert.Equal(t, test.pacing, configured.Pacing)
		assert.Equal(t, test.traits, configured.Traits)
	}
}
