package promise

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

const module = "github.com/sluice/sluice"

func TestSlowAModuleOutsideBuildsItsOwnHandlersAndAction(t *testing.T) {
	t.Parallel()
	checkout, err := filepath.Abs("../..")
	require.NoError(t, err)
	dir := t.TempDir()
	for name, text := range map[string]string{
		"main.go": read(t, "testdata/outside/main.go"),
		// With Sluice's own requirements, so that nothing is downloaded.
		"go.sum": read(t, "../../go.sum"),
		"go.mod": strings.Replace(read(t, "../../go.mod"), module, "example.com/outside", 1) +
			"require " + module + " v0.0.0\nreplace " + module + " => " + strconv.Quote(checkout) + "\n",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	output, err := exec.CommandContext(t.Context(), "go", "build", "-C", dir, "-buildvcs=false", "-ldflags=-s").CombinedOutput()
	require.NoError(t, err, string(output))

	site := testbed.NewSite(t)
	site.Program = filepath.Join(dir, "outside")
	testbed.Exec(t, site.DB, `create table said (word text); create table guest (name text primary key); insert into guest values ('Ada')`)
	audience := `{kind: Audience, name: guests, spec: {dataset: guests, rule: {field: name, operator: notNull},
		onEnter: [{action: greet, with: {word: hello}}]}}`
	site.Apply(0, `{kind: Dataset, name: guests, spec: {table: guest, key: name}}`)
	assert.Contains(t, site.Apply(1, strings.Replace(audience, "hello", `""`, 1)).Stderr, "a greeting needs a word")
	site.Apply(0, audience)
	site.Run(0, "run", "audience/guests")
	site.Run(0) // its client
	site.Start("worker")
	testbed.UntilSQL(t, site.DB, `select count(*) = 4 from said`)
	assert.ElementsMatch(t, []string{"hello Ada", "1", "2", "done"}, testbed.Value[[]string](t, site.DB, `table said`))
}
