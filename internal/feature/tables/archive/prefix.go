package archive

import (
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/schema"

	"github.com/sluice/sluice/internal/platform/connect"
)

const scheme = "data://"

// minIDPrefixLength is the fewest characters of a file's id that a user may give.
const minIDPrefixLength = 8

var escapedInURI = regexp.MustCompile(`[^\w.~$&+,/:;=@%\[\]-]+`)

// escapeURI escapes a URI or a prefix as people type it, such as data://张三@. The URI of an audience is stored unescaped.
func escapeURI(typed string) string {
	if typed = connect.Text(typed); strings.HasPrefix(typed, scheme+"audience:") {
		return typed
	}
	return escapedInURI.ReplaceAllStringFunc(typed, url.PathEscape)
}

// startsWith is the condition that a column of the collation "C" starts with a prefix. It names the range of such values
// too, since PostgreSQL 14 uses no B-tree for starts_with.
func startsWith(column bun.Ident, prefix string) schema.QueryAppender {
	if prefix == "" {
		return bun.Safe("true")
	}
	return bun.SafeQuery("?0 >= ?1 and ?0 < ?2 and starts_with(?0, ?1)", column, prefix, prefix+string(unicode.MaxRune))
}
