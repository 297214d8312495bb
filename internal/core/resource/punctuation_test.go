package resource_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/resource"
)

func check(file resource.File) (resource.Problems, error) {
	return resource.NewStore(resource.Config{Timezone: "UTC"}, pumps).Check(file)
}

func TestADenseFileIsRefusedBeforeItIsParsed(t *testing.T) {
	t.Parallel()
	for _, piece := range []string{"1,", "- 1\n", "-\u2028", "a: 1\n", "? a\n", "---\n", "# a\n\n", "[", "{"} {
		_, err := check(resource.File{Name: "f.yaml", Content: []byte("@ this is not YAML\n" + strings.Repeat(piece, 400_001))})
		require.ErrorContains(t, err, "f.yaml is over the limit of 400000 marks of punctuation", piece)
	}
}

func TestALongTextIsRead(t *testing.T) {
	t.Parallel()
	for name, file := range map[string]struct {
		note      string
		fromStore bool
	}{
		"with commas":              {strings.Repeat("1,", 399_000), false},
		"with dashes inside words": {strings.Repeat("1-2-a-B ", 500_000), false},
		"that is stored already":   {strings.Repeat("1,", 500_000), true},
	} {
		problems, err := check(resource.File{Content: []byte("kind: Pump\nname: p\nspec:\n  note: " + file.note), FromStore: file.fromStore})
		require.NoError(t, err, name)
		assert.Empty(t, problems, name)
	}
}
