package neo4j

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/feature/graphs/graph"
)

const (
	nameKey      = "name"
	systemPrefix = "sluice_"
	movedPrefix  = "sluice_property_"
	longKeysKey  = "sluice_long_keys"
	// maxKeyBytes is cautious, because a key that Neo4j refuses would block the sync forever. The block format accepts 16,383 characters
	// only from Neo4j 5.25 on.
	maxKeyBytes = 8000
)

// propertiesOf returns Sluice's properties and the user's, as Neo4j can store them.
func propertiesOf(g graph.Graph, uid, code string, object json.RawMessage) (map[string]any, error) {
	var given map[string]json.RawMessage
	if err := json.Unmarshal(object, &given); err != nil {
		return nil, fmt.Errorf("its properties: %w", err)
	}
	stored := map[string]any{"sluice_tenant": g.Tenant, "sluice_graph": g.ID, "sluice_uid": uid, "sluice_code": code, "sluice_stamp": g.Stamp}
	long := map[string]json.RawMessage{}
	for key, raw := range given {
		if len(key) > maxKeyBytes {
			long[key] = raw
			continue
		}
		if key == "" || key == nameKey || strings.HasPrefix(key, systemPrefix) {
			key = movedPrefix + key
		}
		// Neo4j stores no null, and gives null for a property that is absent.
		if string(raw) != "null" {
			stored[key] = valueOf(raw)
		}
	}
	if len(long) > 0 {
		encoded, err := json.Marshal(long)
		if err != nil {
			return nil, err
		}
		stored[longKeysKey] = string(encoded)
	}
	return stored, nil
}

// valueOf converts valid JSON to a Neo4j value. If Neo4j has no matching type, it returns the JSON text.
func valueOf(raw json.RawMessage) any {
	converters := []converter{boolean, text, integer, float}
	for _, read := range converters {
		if value, ok := read(raw); ok {
			return value
		}
	}
	var items []json.RawMessage
	if raw[0] == '[' && json.Unmarshal(raw, &items) == nil {
		for _, read := range converters {
			if list, ok := convertAll(items, read); ok {
				return list
			}
		}
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, raw) // it is valid
	return compact.String()
}

// converter converts a JSON value to one Go type. It reports false if the value has another type, or would lose precision.
type converter func(json.RawMessage) (any, bool)

func convertAll(items []json.RawMessage, read converter) (list []any, ok bool) {
	list = make([]any, len(items))
	for i, item := range items {
		if list[i], ok = read(item); !ok {
			return nil, false
		}
	}
	return list, true
}

func boolean(raw json.RawMessage) (any, bool) { return raw[0] == 't', raw[0] == 't' || raw[0] == 'f' }

func text(raw json.RawMessage) (any, bool) {
	var value string
	ok := raw[0] == '"' && json.Unmarshal(raw, &value) == nil
	return value, ok
}

func integer(raw json.RawMessage) (any, bool) {
	value, err := strconv.ParseInt(string(raw), 10, 64)
	return value, err == nil
}

// float accepts only a number that survives a round trip through float64.
func float(raw json.RawMessage) (any, bool) {
	value, err := strconv.ParseFloat(string(raw), 64)
	if err != nil {
		return nil, false
	}
	given, ok := new(big.Rat).SetString(string(raw))
	printed, _ := new(big.Rat).SetString(strconv.FormatFloat(value, 'g', -1, 64))
	return value, ok && given.Cmp(printed) == 0
}
