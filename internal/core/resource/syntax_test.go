package resource_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/resource"
)

func TestASyntaxErrorNamesWhatPastingLeft(t *testing.T) {
	t.Parallel()
	for content, want := range map[string]string{
		"```yaml\nkind: Pump\nname: p\n```":     "(line 1 is a Markdown fence",
		"# A pump\nkind:\u00a0Pump\nname: p":    "(line 2 has a no-break space",
		"kind: Pump\nname: p\nspec:\n\tnote: a": "(line 4 is indented with a tab",
	} {
		_, err := check(resource.File{Content: []byte(content)})
		require.ErrorContains(t, err, want)
	}
	_, err := check(resource.File{Content: []byte("{\n\t\"kind\": \"Pump\"")})
	require.Error(t, err)
	require.NotContains(t, err.Error(), "a tab", "JSON may be indented with tabs")
}
