package extraction

import (
	"crypto/sha256"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// key identifies the mentions of one entity or relation. Keys are stored, so the way to compute them must never change.
type key [16]byte

func hashed(text []byte) key {
	sum := sha256.Sum256(text)
	return key(sum[:])
}

// entityKey includes the graph's id, and therefore the tenant. NUL is a safe separator, since no argument contains one.
func entityKey(graph, code, name string) key {
	return hashed([]byte(graph + "\x00" + code + "\x00" + normalised(name)))
}

// relationKey is the same as kg_relation_uid in SQL.
func relationKey(code string, from, to key) key {
	return hashed(slices.Concat(from[:], to[:], []byte(code)))
}

// normalised removes the differences of width and other compatibility forms, letter case, spacing and invisible characters.
func normalised(name string) string {
	visible := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, name)
	return strings.Join(strings.Fields(norm.NFKC.String(cases.Fold().String(norm.NFKC.String(visible)))), " ")
}

func blank(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }
