package statement

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// dataVerbs start the statements that read and write rows.
	dataVerbs = strings.Fields("select with values table insert update delete merge truncate")
	// changesSession matches PostgreSQL's own functions and views that change a session, or that run SQL which is given as a value.
	changesSession = regexp.MustCompile(`^(set_config|setseed|pg_settings|ts_stat|ts_rewrite|\w+_to_xml\w*)$`)
)

// Stateless reports whether the text of a statement for PostgreSQL is sure to leave nothing in its session that DISCARD ALL would
// miss, such as the seed of random() or the name of a custom setting. It says nothing of the routines that the statement reaches.
func (s Statement) Stateless() bool {
	terms := termsOf(s.SQL)
	if len(terms) < 2 || slices.ContainsFunc(terms, func(t term) bool { return t.name && changesSession.MatchString(t.text) }) {
		return false
	}
	return slices.Contains(dataVerbs, terms[0].word) || (terms[0].word == "create" || terms[0].word == "drop") && terms[1].word == "table"
}

// RunsRoutines reports whether a statement for PostgreSQL is of a kind that runs a block or may call routines. Such a statement
// can run inside a savepoint, which SET TRANSACTION and the script's own savepoints cannot.
func (s Statement) RunsRoutines() bool {
	terms := termsOf(s.SQL)
	return len(terms) > 0 && (slices.Contains(dataVerbs, terms[0].word) || terms[0].word == "do" || terms[0].word == "call")
}
