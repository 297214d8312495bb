package promise

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/sluice/sluice/internal/testbed"
)

const schemaFile = "../../docs/resources.schema.json"

func TestTheJSONSchemaTakesTheExamplesAndRefusesMistakes(t *testing.T) {
	t.Parallel()
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(testbed.BareSite(t).Run(0, "schema").Stdout))
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("sluice.json", document))
	schema, err := compiler.Compile("sluice.json")
	require.NoError(t, err)
	validate := func(text string) (problems error) {
		for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
			var value any
			if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
				return problems
			}
			encoded, err := json.Marshal(value)
			require.NoError(t, err)
			value, err = jsonschema.UnmarshalJSON(bytes.NewReader(encoded))
			require.NoError(t, err)
			problems = errors.Join(problems, schema.Validate(value))
		}
	}

	files, err := filepath.Glob("../../examples/*/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	starters, err := filepath.Glob("../*/*/starters.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, starters)
	for _, file := range append(files, starters...) {
		require.NoError(t, validate(read(t, file)), file)
	}
	for _, mistake := range []string{
		`{kind: Plann, name: p}`, `{kind: Plan}`, `{kind: Plan, name: p, spec: {sorce: x}}`, `{kind: Limit, name: l, spec: {calls: many}}`,
		`{kind: Pipeline, name: p, spec: {mode: often}}`, `{kind: Audience, name: a, spec: {rule: {rules: [{feld: x}]}}}`,
	} {
		assert.Error(t, validate(mistake), mistake)
	}
}
