package cli_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/doctor"
	"github.com/sluice/sluice/internal/testbed"
)

func TestDoctorLogsInAtEachConnection(t *testing.T) {
	t.Parallel()
	url := testbed.EmptyDatabaseURL(t)
	site := testbed.NewSite(t).With("SLUICE_SECRET_GOOD="+url, "SLUICE_SECRET_BAD="+strings.Replace(url, "test_", "gone_", 1))
	var documents []string
	for _, name := range []string{"GOOD", "BAD", "UNSET"} {
		documents = append(documents, `{kind: Connection, name: `+name+`, spec: {driver: postgres, url: "${secret:`+name+`}"}}`)
	}
	site.Apply(0, documents...)
	found := map[string]string{}
	for _, check := range testbed.JSON[doctor.Findings](t, site.Run(1, "doctor", "--json")).Checks {
		found[check.Name] = string(check.Health) + ": " + check.Detail
	}
	assert.Regexp(t, `^ok: PostgreSQL \d`, found["connection GOOD"])
	assert.Regexp(t, `^failed: .*refused.*does not exist`, found["connection BAD"])
	assert.Regexp(t, `^warning: .*SLUICE_SECRET_UNSET is not set`, found["connection UNSET"])
}
