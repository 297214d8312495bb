package extraction

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A repeated callback is known by its records' encoding, so reading that again must change nothing.
func FuzzRecords(f *testing.F) {
	const entity = `{"kind": "entity", "code": "job", "name": " Cook ", "properties": {"pay": 1.50e3, "at": [{"b": null, "a": "\ud83d"}]}}`
	const relation = `{"kind": "relation", "code": "posts", "from": {"code": "a", "name": "A"}, "to": {"code": "b", "name": "B"}, "evidence": "x"}`
	for _, seed := range []string{entity + "\n" + relation, "\ufeff[" + entity + "]", `{"part": 1, "records": [` + relation + `]}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		_ = Import{Content: strings.NewReader(content)}.read(func(r *record) error { // most are refused
			encoded, err := json.Marshal(r)
			require.NoError(t, err)
			again, err := parseRecord(encoded)
			require.NoError(t, err)
			twice, err := json.Marshal(again)
			require.NoError(t, err)
			require.Equal(t, string(encoded), string(twice))
			return nil
		})
	})
}

func TestOneLongValueIsRefusedWithoutBeingRead(t *testing.T) {
	t.Parallel()
	const good = `{"kind": "entity", "code": "job", "name": "Cook"}`
	long := strings.Repeat("e", 3*maxValueBytes)
	for start, what := range map[string]string{`{"records": [` + good + `, {"evidence": "`: "records[1]", `{"notes": "`: "notes"} {
		body := strings.NewReader(start + long + `"}`)
		_, err := readEnvelope(body, func(*record) error { return nil })
		require.ErrorContains(t, err, what+" goes on for over 4 MiB")
		require.Greater(t, body.Len(), maxValueBytes)
	}
	read := func(content string) error {
		return Import{Content: strings.NewReader(content)}.read(func(*record) error { return nil })
	}
	require.ErrorContains(t, read(`{"data": "`+long+`"}`), "records[0] goes on for over 4 MiB")
	require.NoError(t, read(strings.Repeat(`{"kind": "entity", "code": "job", "name": "Cook", "evidence": "`+long[:200<<10]+`"}`, 30)))
}
