package lineage

import (
	"errors"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/sluice/sluice/internal/resource"
	"github.com/sluice/sluice/internal/statement"
)

const quotedWidth = 200

var errOpaque = errors.New("what it runs is not read")

// tables are those of one statement.
type tables struct {
	read, written []string
	// temporary is one that it makes for its session.
	temporary string
}

func (t *tables) reads(name string)  { t.read = append(t.read, name) }
func (t *tables) writes(name string) { t.written = append(t.written, name) }

func qualified(schema, table string) string { return strings.TrimPrefix(schema+"."+table, ".") }

// read returns a move for each statement. A temporary table is no place: it stands for those that have filled it.
func read(dialect statement.Dialect, sql resource.SQL) (moves []resource.Move, unparsed []Unparsed) {
	statements, err := split(dialect, sql)
	if err != nil {
		return nil, []Unparsed{{Line: 1, SQL: quoted(sql.Text), Reason: err.Error()}}
	}
	parse, filled := parsePostgres, map[string][]resource.Place{}
	if dialect == statement.MySQL {
		parse = parseMySQL
	}
	for _, s := range statements {
		found, err := parse(s.SQL)
		if err != nil {
			unparsed = append(unparsed, Unparsed{Line: max(s.Line, 1), SQL: quoted(s.SQL), Reason: quoted(err.Error())})
			continue
		}
		var move resource.Move
		found.written = slices.Compact(slices.Sorted(slices.Values(found.written)))
		for _, name := range slices.Compact(slices.Sorted(slices.Values(found.read))) {
			if sources, temporary := filled[name]; temporary {
				move.From = append(move.From, sources...)
			} else if !slices.Equal(found.written, []string{name}) { // or else it is only changed in place
				move.From = append(move.From, resource.Table(sql.Connection, name))
			}
		}
		for _, name := range found.written {
			if sources, temporary := filled[name]; temporary || name == found.temporary {
				filled[name] = distinct(slices.Concat(sources, move.From))
			} else {
				move.To = append(move.To, resource.Table(sql.Connection, name))
			}
		}
		moves = append(moves, move)
	}
	return moves, unparsed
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
