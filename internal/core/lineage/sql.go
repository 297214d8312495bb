package lineage

import (
	"errors"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/statement"
)

const (
	quotedWidth     = 200
	temporarySchema = "pg_temp."
)

var errOpaque = errors.New("what it runs is not read")

// tables are those of one statement.
type tables struct {
	read, written []string
	// temporary is one that it makes for its session.
	temporary string
	// setsSearchPath says that later statements look for their tables in searchPath or, if that is nil, as at first.
	setsSearchPath bool
	searchPath     []string
}

func (t *tables) reads(name string)  { t.read = append(t.read, name) }
func (t *tables) writes(name string) { t.written = append(t.written, name) }

func qualified(schema, table string) string { return strings.TrimPrefix(schema+"."+table, ".") }

// parsed is a user's SQL, with the tables of each statement as they are spelled there.
type parsed struct {
	resource.SQL
	statements []tables
}

func parse(dialect statement.Dialect, sql resource.SQL) (p parsed, unparsed []Unparsed) {
	p.SQL = sql
	statements, err := split(dialect, sql)
	if err != nil {
		return p, []Unparsed{{Line: 1, SQL: quoted(sql.Text), Reason: err.Error()}}
	}
	parseOne := parsePostgres
	if dialect == statement.MySQL {
		parseOne = parseMySQL
	}
	for _, s := range statements {
		found, err := parseOne(s.SQL)
		if err != nil {
			unparsed = append(unparsed, Unparsed{Line: max(s.Line, 1), SQL: quoted(s.SQL), Reason: quoted(err.Error())})
			continue
		}
		p.statements = append(p.statements, found)
	}
	return p, unparsed
}

// spellings returns every table that the SQL names.
func (p parsed) spellings() (places []resource.Place) {
	for _, found := range p.statements {
		for _, name := range slices.Concat(found.read, found.written) {
			places = append(places, resource.Table(p.Connection, name))
		}
	}
	return slices.Concat(places, p.From, p.To)
}

// moves returns a move for each statement. A temporary table is no place: it stands for those that have filled it.
func (p parsed) moves(n *names) (moves []resource.Move) {
	on, filled := strings.ToLower(p.Connection), map[string][]resource.Place{}
	var searchPath []string
	place := func(name string) resource.Place {
		return resource.Table(on, qualified(n.resolve(on, searchPath, name)))
	}
	// A temporary table is in a database on MySQL, and in a schema of its own on PostgreSQL.
	temporaryKey := func(name string) string {
		if n.locations[on].driver == connection.MySQL {
			name = place(name).Name
		}
		return strings.TrimPrefix(strings.ToLower(name), temporarySchema)
	}
	for _, found := range p.statements {
		if found.setsSearchPath {
			searchPath = found.searchPath
		}
		var move resource.Move
		for _, name := range slices.Sorted(slices.Values(found.read)) {
			changed := func(written string) bool { return strings.EqualFold(place(written).Name, place(name).Name) }
			if sources, temporary := filled[temporaryKey(name)]; temporary {
				move.From = append(move.From, sources...)
			} else if inPlace := found.temporary == "" && every(found.written, changed); !inPlace {
				move.From = append(move.From, place(name))
			}
		}
		for _, name := range found.written {
			key := temporaryKey(name)
			if sources, temporary := filled[key]; temporary || name == found.temporary || strings.HasPrefix(name, temporarySchema) {
				filled[key] = distinct(slices.Concat(sources, move.From))
			} else {
				move.To = append(move.To, place(name))
			}
		}
		moves = append(moves, resource.Move{From: distinct(move.From), To: distinct(move.To)})
	}
	return moves
}

// every reports whether there are spellings, and each passes the test.
func every(spellings []string, test func(string) bool) bool {
	return len(spellings) > 0 && !slices.ContainsFunc(spellings, func(name string) bool { return !test(name) })
}

func distinct(places []resource.Place) []resource.Place {
	slices.SortFunc(places, func(a, b resource.Place) int { return strings.Compare(a.Name, b.Name) })
	return slices.Compact(places)
}

func split(dialect statement.Dialect, sql resource.SQL) ([]statement.Statement, error) {
	if sql.Script {
		return dialect.Script(sql.Text)
	}
	one, err := dialect.Parse(sql.Text)
	return []statement.Statement{one}, err
}

func quoted(text string) string {
	return runewidth.Truncate(strings.Join(strings.Fields(text), " "), quotedWidth, "…")
}
