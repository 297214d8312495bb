package spark_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

func TestTheExampleRuns(t *testing.T) {
	t.Parallel()
	const example = "../../../../examples/spark"
	script, err := os.ReadFile(example + "/customers.sql")
	require.NoError(t, err)
	l := newLake(t, strings.Split(strings.TrimSuffix(string(script), ";\n"), ";\n")...)
	t.Cleanup(func() { l.drop("shop") })
	site := testbed.NewSite(t).With("SLUICE_SECRET_LAKE_URL=" + l.url)
	site.Run(0, "apply", "-f", example)
	assert.Regexp(t, `lake.*Spark 4\.`, site.Start("doctor").Wait().Stdout)

	preview := testbed.JSON[struct {
		Count  int
		Sample []struct{ Record struct{ City string } }
		Query  string
	}](t, site.Run(0, "preview", "audience/win-back", "--json"))
	assert.Equal(t, 1000, preview.Count)
	require.Len(t, preview.Sample, 10)
	assert.Contains(t, []string{"上海", "杭州"}, preview.Sample[0].Record.City)
	assert.Contains(t, preview.Query, "`shop`.`customers`")

	run := func() report { return testbed.JSON[report](t, site.Run(0, "run", "audience/win-back", "--json")) }
	assert.Equal(t, movement{Selected: 1000, Entered: 1000}, run().movement)
	l.sql(`insert into shop.customers values (100001, 'new', named_struct('city', '杭州'), 5000, date'2020-01-01')`)
	second := run()
	assert.Equal(t, movement{Selected: 1001, Entered: 1}, second.movement)
	assert.Equal(t, 1, second.Counters.Returned)
	assert.Equal(t, 1001, testbed.Value[int](t, site.DB, `select count(*) from member_tag where tag = 'win-back'`))
}
