package migrations

import (
	"regexp"
	"slices"
	"sync"
)

// Schema holds Sluice's private tables.
const Schema = "sluice"

var (
	tables   = sync.OnceValue(func() []string { return append(created("table"), "schema_migration") })
	routines = sync.OnceValue(func() []string { return created("function|aggregate") })
)

// Tables lists every table that is Sluice's, without its schema.
func Tables() []string { return slices.Clone(tables()) }

// RecordTables lists the tables that users query, which lie in the default schema. All others are private.
func RecordTables() []string { return slices.Concat(JobTables, MemberTagTable, GraphTables) }

// QualifiedTables lists every table as Sluice's SQL names it.
func QualifiedTables() []string {
	names, records := Tables(), RecordTables()
	for i, name := range names {
		if !slices.Contains(records, name) {
			names[i] = Schema + "." + name
		}
	}
	return names
}

// created lists the objects that the migrations create, of the kinds that a regular expression matches.
func created(kinds string) (names []string) {
	statement := regexp.MustCompile(`(?m)^create (?:` + kinds + `) (?:sluice\.)?(\w+)`)
	entries, _ := files.ReadDir(".") // what is embedded always reads
	for _, entry := range entries {
		script, _ := files.ReadFile(entry.Name())
		for _, match := range statement.FindAllSubmatch(script, -1) {
			names = append(names, string(match[1]))
		}
	}
	return names
}
