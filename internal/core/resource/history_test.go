package resource_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/models"
)

func TestTextOfSeveralLinesIsWrittenAsABlockAndReadsBack(t *testing.T) {
	t.Parallel()
	written := func(t require.TestingT, text string) string {
		spec, err := json.Marshal(map[string]string{"sql": text, "then": "x"})
		require.NoError(t, err)
		document, err := resource.YAML(&models.Resource{Kind: "Script", Name: "s", Spec: spec})
		require.NoError(t, err)
		return document
	}
	assert.Contains(t, written(t, "select '客户'\n  from t;\n"), "  sql: |\n    select '客户'\n      from t;\n")
	rapid.Check(t, func(t *rapid.T) {
		text := "a" + rapid.StringOf(rapid.SampledFrom([]rune("a \t\n\n\n\r#:-'\"\u0085\u2028\u00a0\ufeff客😀"))).Draw(t, "text") + "\n"
		text = text[rapid.IntRange(0, 1).Draw(t, "from"):]
		var read struct{ Spec struct{ SQL string } }
		require.NoError(t, yaml.Unmarshal([]byte(written(t, text)), &read))
		require.Equal(t, text, read.Spec.SQL)
	})
}
