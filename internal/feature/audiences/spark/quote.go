package spark

import (
	"regexp"
	"strings"

	"github.com/sluice/sluice/internal/platform/connect"
)

// namePart is one of a dotted name: in backquotes, which let a path have dots, or else up to the next dot.
var namePart = regexp.MustCompile("`((?:[^`]|``)+)`(?:\\.|$)|([^.]+)")

// tableName quotes catalog.database.table, or format.`path`.
func tableName(name string) string {
	var parts []string
	for _, part := range namePart.FindAllStringSubmatch(name, -1) {
		parts = append(parts, connect.Backticks(strings.ReplaceAll(part[1], "``", "`")+part[2]))
	}
	return strings.Join(parts, ".")
}

// literal quotes a name from a spec, or a pattern. Values are bound.
func literal(name string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(name) + "'"
}
