package lineage

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/wasilibs/go-pgquery/parser"
)

// object is a node of PostgreSQL's parse tree, as JSON. There are hundreds of kinds, and few matter here.
type object = map[string]any

// targets has, for each kind of node that writes, the field that says where.
var targets = map[string]string{
	"InsertStmt": "relation", "UpdateStmt": "relation", "DeleteStmt": "relation", "MergeStmt": "relation", "TruncateStmt": "relations",
	"CreateStmt": "relation", "CreateTableAsStmt": "into", "SelectStmt": "intoClause", "ViewStmt": "view", "RefreshMatViewStmt": "relation",
	"AlterTableStmt": "relation", "RenameStmt": "relation",
}

var relationKinds = []any{"OBJECT_TABLE", "OBJECT_VIEW", "OBJECT_MATVIEW"}

func parsePostgres(sql string) (found tables, err error) {
	text, err := parser.ParseToJSON(sql)
	if err != nil {
		return found, err
	}
	var tree struct {
		Stmts []struct{ Stmt map[string]object }
	}
	if err := json.Unmarshal([]byte(text), &tree); err != nil {
		return found, err
	}
	for _, each := range tree.Stmts {
		for kind, fields := range each.Stmt {
			switch {
			case kind == "DoStmt" || kind == "CallStmt" || kind == "ExecuteStmt":
				return found, errOpaque
			case kind == "VariableSetStmt" && fields["name"] == "search_path":
				found.setsSearchPath, found.searchPath = true, texts(fields["args"], "A_Const", "sval", "sval")
			case kind == "AlterObjectSchemaStmt" && slices.Contains(relationKinds, fields["objectType"]):
				schema, _ := fields["newschema"].(string)
				name, _ := field(fields, "relation", "relname").(string)
				found.visit("", fields["relation"], nil, false)
				found.writes(qualified(schema, name))
			case kind == "DropStmt":
				found.drops(fields)
			case kind == "RenameStmt" && slices.Contains(relationKinds, fields["renameType"]):
				schema, _ := field(fields, "relation", "schemaname").(string)
				name, _ := fields["newname"].(string)
				found.visit("", fields["relation"], nil, false)
				found.writes(qualified(schema, name))
			case kind == "CopyStmt" && fields["is_from"] == true:
				found.visit("", fields["relation"], nil, true)
			case kind == "AlterTableStmt" || kind == "CreateStmt": // not the tables that its keys refer to
				found.visit("", fields["relation"], nil, true)
			case targets[kind] != "" || kind == "CopyStmt":
				found.visit(kind, fields, nil, false)
			}
		}
	}
	return found, nil
}

// visit goes through a value of the tree. ctes are the names that are no tables there.
func (t *tables) visit(kind string, value any, ctes []string, writing bool) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			t.visit("", item, ctes, writing)
		}
	case object:
		if name, ok := v["relname"].(string); ok {
			t.relation(v, name, ctes, writing)
			return
		}
		if ctes = t.with(v["withClause"], ctes); v["returningList"] != nil || v["returningClause"] != nil {
			t.visit("", v["relation"], nil, false)
		}
		for field, inner := range v {
			if field != "withClause" && field != "lockingClause" { // FOR UPDATE OF has aliases
				t.visit(field, inner, ctes, writing || field == targets[kind] || field == "intoClause")
			}
		}
	}
}

func (t *tables) relation(fields object, name string, ctes []string, writing bool) {
	schema, _ := fields["schemaname"].(string)
	switch {
	case writing:
		if t.writes(qualified(schema, name)); fields["relpersistence"] == "t" {
			t.temporary = qualified(schema, name)
		}
	case schema != "" || !slices.Contains(ctes, name):
		t.reads(qualified(schema, name))
	}
}

// with goes through a WITH, and returns the names that hold after it. Each of its queries sees those before it, or with
// RECURSIVE all.
func (t *tables) with(clause any, outer []string) []string {
	fields, _ := clause.(object)
	list, _ := fields["ctes"].([]any)
	names, queries := slices.Clone(outer), make([]any, len(list))
	for i, item := range list {
		cte, _ := field(item, "CommonTableExpr").(object)
		name, _ := cte["ctename"].(string)
		names, queries[i] = append(names, name), cte["ctequery"]
	}
	for i, query := range queries {
		if fields["recursive"] == true {
			t.visit("", query, names, false)
		} else {
			t.visit("", query, names[:len(outer)+i], false)
		}
	}
	return names
}

func field(value any, names ...string) any {
	for _, name := range names {
		fields, _ := value.(object)
		value = fields[name]
	}
	return value
}

// texts returns a field of each item of a list.
func texts(list any, names ...string) (found []string) {
	items, _ := list.([]any)
	for _, item := range items {
		text, _ := field(item, names...).(string)
		found = append(found, text)
	}
	return found
}

func (t *tables) drops(fields object) {
	if !slices.Contains(relationKinds, fields["removeType"]) {
		return
	}
	objects, _ := fields["objects"].([]any)
	for _, each := range objects {
		parts := texts(field(each, "List", "items"), "String", "sval")
		t.writes(strings.Join(parts[max(0, len(parts)-2):], ".")) // A third part can only name the present database.
	}
}
