package neo4j

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestValues(t *testing.T) {
	for given, want := range map[string]any{
		`"a\"b"`: `a"b`, `"12"`: "12", `true`: true, `false`: false,
		`9223372036854775807`: int64(9223372036854775807), `0.1`: 0.1, `1.50`: 1.5, `1e20`: 1e20,
		`[]`: []any{}, `["a", "b"]`: []any{"a", "b"}, `[1, 2]`: []any{int64(1), int64(2)}, `[10, 59.9]`: []any{10.0, 59.9},

		`9223372036854775809`: `9223372036854775809`, `0.12345678901234567890`: `0.12345678901234567890`, `1e400`: `1e400`, `1e-400`: `1e-400`,
		`[9007199254740993, 0.5]`: `[9007199254740993,0.5]`, `[1, "a"]`: `[1,"a"]`, `["a", null]`: `["a",null]`, `[[1]]`: `[[1]]`,
		`{"a": {"b": "<"}}`: `{"a":{"b":"<"}}`,
	} {
		assert.Equal(t, want, valueOf(json.RawMessage(given)), given)
	}
}

func TestKeys(t *testing.T) {
	long := strings.Repeat("k", maxKeyBytes+1)
	stored, err := propertiesOf(north, "u", "job", json.RawMessage(
		`{"Name": "a", "name": "b", "sluice_uid": "c", "sluice_property_name": "d", "": "e", "absent": null, "`+long+`": 1}`))
	require.NoError(t, err)
	assert.Equal(t, map[string]any{
		"sluice_tenant": "north", "sluice_graph": "north/kg", "sluice_uid": "u", "sluice_code": "job", "sluice_stamp": int64(7),
		"Name": "a", "sluice_property_name": "b", "sluice_property_sluice_uid": "c", "sluice_property_sluice_property_name": "d",
		"sluice_property_": "e", "sluice_long_keys": `{"` + long + `":1}`,
	}, stored)
}
