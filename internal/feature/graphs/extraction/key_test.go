package extraction

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSpellingsOfOneNameShareAKey(t *testing.T) {
	t.Parallel()
	names := [][]string{
		{"Acme Corp", "ACME CORP", " acme \t corp ", "Ａｃｍｅ\u3000Ｃｏｒｐ", "Acme\u00a0Corp", "Ac\u200bme Corp\ufeff"},
		{"AcmeCorp"},
		{"Straße", "STRASSE"},
		{"Café", "Cafe\u0301", "CAFÉ"},
		{"Cafe"},
		{"星河(上海)", "星河（上海）"},
		{"C"},
		{"C++"},
		{"C#"},
	}
	seen := map[key]string{}
	for _, spellings := range names {
		first := entityKey("default", "company", spellings[0])
		assert.Empty(t, seen[first], spellings[0])
		seen[first] = spellings[0]
		for _, spelling := range spellings[1:] {
			assert.Equal(t, first, entityKey("default", "company", spelling), "%q", spelling)
		}
	}
	assert.NotContains(t, seen, entityKey("north", "company", "C"))
	assert.NotContains(t, seen, entityKey("default", "skill", "C"))
}

// The value is from `printf 'default\0company\0acme corp' | sha256sum`.
func TestKeysAreMadeAsTheStoredOnesWere(t *testing.T) {
	t.Parallel()
	made := entityKey("default", "company", "Acme Corp")
	assert.Equal(t, "d6072ebf2945d48823db85a2e4601ce2", hex.EncodeToString(made[:]))
}
