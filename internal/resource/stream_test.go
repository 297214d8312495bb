package resource_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/resource"
)

func check(content string) (resource.Problems, error) {
	return resource.NewStore(nil, "UTC", pumps).Check(resource.File{Name: "f.yaml", Content: []byte(content)})
}

func TestAFileOfTooManyValuesIsRefusedBeforeItsEndIsRead(t *testing.T) {
	t.Parallel()
	for name, content := range map[string]string{
		"a flow list":     "[" + strings.Repeat("1,", 500_000),
		"a block list":    strings.Repeat("- 1\n", 500_000),
		"empty documents": strings.Repeat("---\n", 1_000_000),
	} {
		_, err := check(content + "\n@ this is not YAML")
		require.ErrorContains(t, err, "over the limit of 200000 values", name)
	}
}

func TestPunctuationInTextIsNoValue(t *testing.T) {
	t.Parallel()
	commas := strings.Repeat("1,", 500_000)
	for _, note := range []string{commas, `"[` + commas + `]"`, "|\n    [" + commas + "]", "a # [" + commas} {
		problems, err := check("kind: Pump\nname: p\nspec:\n  note: " + note)
		require.NoError(t, err)
		assert.Empty(t, problems)
	}
}
