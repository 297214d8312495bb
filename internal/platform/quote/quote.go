// Package quote spells names and texts for the places in SQL that can take no parameter. Values are bound, not quoted.
package quote

import (
	"strings"

	"github.com/jackc/pgx/v5"
)

// Name quotes one of PostgreSQL's, with dots between its parts.
func Name(parts ...string) string { return pgx.Identifier(parts).Sanitize() }

// Names quotes a list of them.
func Names(names []string) string {
	all := make([]string, len(names))
	for i, name := range names {
		all[i] = Name(name)
	}
	return strings.Join(all, ", ")
}

// Text quotes one for a session of PostgreSQL's that has standard_conforming_strings.
func Text(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// Backticks quotes a name of MySQL's or Spark's.
func Backticks(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
