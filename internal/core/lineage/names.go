package lineage

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/resource"
)

// userSchema stands in a search path for the schema that is named after the user.
const userSchema = "$user"

// names tells which spellings mean the same table. It must learn every spelling before it resolves any, because a name
// without a schema means the first table of that name on the search path.
type names struct {
	locations map[string]location
	// learned has each table under the key of its spelling, with or without a schema.
	learned map[tableKey]bool
}

// tableKey identifies a table, in lower case. On MySQL and Spark, its schema is its database.
type tableKey struct{ server, schema, name string }

func (n *names) key(on, schema, name string) tableKey {
	return tableKey{strings.ToLower(cmp.Or(n.locations[on].server, on)), strings.ToLower(schema), strings.ToLower(name)}
}

// split takes a table's name apart. The schema is "" if the name has none.
func (n *names) split(on, table string) (schema, name string) {
	switch n.locations[on].driver {
	case connection.OpenSearch, connection.Neo4j:
		return "", table
	case connection.Spark:
		table = strings.ReplaceAll(table, "`", "")
		if catalog, rest, _ := strings.Cut(table, "."); strings.EqualFold(catalog, "spark_catalog") {
			table = rest
		}
	case connection.Postgres, connection.MySQL:
	}
	if schema, name, found := strings.Cut(table, "."); found {
		return schema, name
	}
	return "", table
}

func (n *names) learn(places ...resource.Place) {
	for _, p := range places {
		if p.Kind == resource.TablePlace {
			schema, name := n.split(p.Connection, p.Name)
			n.learned[n.key(p.Connection, schema, name)] = true
		}
	}
}

// resolve returns a table's schema and name. searchPath, unless it is nil, stands in place of the Connection's. A table
// that is known in none of its schemas is taken to be in the first, but not in the user's, which seldom exists.
func (n *names) resolve(on string, searchPath []string, table string) (schema, name string) {
	if schema, name = n.split(on, table); schema != "" {
		return schema, name
	}
	if searchPath == nil {
		searchPath = n.locations[on].searchPath
	}
	for _, candidate := range searchPath {
		if candidate == userSchema {
			candidate = n.locations[on].user
		} else {
			schema = cmp.Or(schema, candidate)
		}
		if candidate != "" && n.learned[n.key(on, candidate, name)] {
			return candidate, name
		}
	}
	return schema, name
}

// identify returns a table's key, and its shortest name on the place's Connection.
func (n *names) identify(p resource.Place) (key tableKey, shortest string) {
	schema, name := n.resolve(p.Connection, nil, p.Name)
	key = n.key(p.Connection, schema, name)
	usual, _ := n.resolve(p.Connection, nil, name)
	// A script's own table goes by its name alone, unless that name means another table.
	alone := p.Connection == "" && key.schema == connection.Workspace && !n.learned[n.key("", "", name)] && !n.learned[n.key("", usual, name)]
	if alone || strings.EqualFold(usual, schema) {
		return key, name
	}
	return key, qualified(schema, name)
}

// several returns the tables that a place stands for. On OpenSearch, a name can be a list of indices.
func (n *names) several(places []resource.Place) (each []resource.Place) {
	for _, p := range places {
		if p.Kind != resource.TablePlace || n.locations[p.Connection].driver != connection.OpenSearch {
			each = append(each, p)
			continue
		}
		for index := range strings.SplitSeq(p.Name, ",") {
			each = append(each, resource.Table(p.Connection, strings.TrimSpace(index)))
		}
	}
	return each
}

// undecided reports the tables that are named both with and without a database on a MySQL Connection whose own database is not known.
func (n *names) undecided() (found []Unparsed) {
	for _, on := range slices.Sorted(maps.Keys(n.locations)) {
		if l := n.locations[on]; l.driver != connection.MySQL || l.searchPath != nil {
			continue
		}
		var tables []string
		for key := range n.learned {
			if bare := n.key(on, "", key.name); key.server == bare.server && key.schema != "" && n.learned[bare] {
				tables = append(tables, key.name+" and "+qualified(key.schema, key.name))
			}
		}
		if slices.Sort(tables); tables != nil {
			found = append(found, Unparsed{
				Resource: "connection/" + on, Line: 1, SQL: quoted(strings.Join(tables, ", ")),
				Reason: "these may be one table, but this process cannot read the database from the URL: set the URL's secret here",
			})
		}
	}
	return found
}
