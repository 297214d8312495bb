package connect

import (
	"strings"

	"github.com/jackc/pgx/v5"
)

// QuoteName quotes a PostgreSQL identifier, with dots between its parts.
func QuoteName(parts ...string) string { return pgx.Identifier(parts).Sanitize() }

// QuoteNames quotes PostgreSQL identifiers, and joins them with commas.
func QuoteNames(names []string) string {
	all := make([]string, len(names))
	for i, name := range names {
		all[i] = QuoteName(name)
	}
	return strings.Join(all, ", ")
}

// QuoteText returns a string literal for a PostgreSQL session that has standard_conforming_strings. Use it only where SQL
// takes no parameter, and bind values everywhere else.
func QuoteText(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// Backticks quotes a MySQL or Spark identifier.
func Backticks(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
