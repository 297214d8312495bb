package statement

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxNesting is how many levels of quoted SQL are read, as in an EXECUTE in a function that a DO block creates.
const maxNesting = 4

// Object is the name of a table, a view, a sequence or a routine, as PostgreSQL stores it.
type Object struct {
	// Schema is empty for a name that is looked up on the search path.
	Schema  string `json:"schema"`
	Name    string `json:"name"`
	Routine bool   `json:"routine"`
	// Written is set for the target of a statement that writes.
	Written bool `json:"written"`
}

// Names lists what some PostgreSQL text refers to. The names may repeat, and the objects need not exist.
type Names struct {
	Objects []Object
	// Schemas are the words that may be the name of a schema. SearchPath has those that the SQL puts on its search path.
	Schemas, SearchPath []string
	// AnySchema is set where the SQL may compute its search path. The server skips a schema there that the role may not use.
	AnySchema bool
	// Computes is set where the SQL builds statements at run time, in which the name of a table may be computed.
	Computes bool
	// ComputesUnqualified is set if such a name has no schema, and ComputesSchema if its schema is computed.
	ComputesUnqualified, ComputesSchema bool
	// Listing has the blocks that read information_schema, which lists only the tables that the role has a right on.
	// Catching has the blocks that catch a denial and do not raise the same error again. Only their Objects and Computes are set.
	Listing, Catching []Names
	// Swallows is set if a handler catches a denial or OTHERS, and raises no error at all.
	Swallows bool
	// Commits is set where a DO block or a routine's body commits, so that a failure may leave part of its work done.
	Commits bool
}

// NamesIn finds the names in a script or a statement, with those in its DO blocks. It goes by the keyword before each name,
// because a parser would refuse the fragments that procedural languages and EXECUTE are made of.
func NamesIn(sql string) Names {
	var names Names
	names.read(sql, 0)
	return names
}

// NamesInRoutine finds the names in the body of a function or a procedure.
func NamesInRoutine(body string) Names {
	var names Names
	names.read(body, 1)
	return names
}

// term is a token that is not blank, without its quotes.
type term struct {
	text string
	// word is the text of a token that has no quotes, and so may be a keyword or a sign.
	word           string
	name, constant bool
}

var quoted = regexp.MustCompile(`^(?:(?:'[^']*')+|(?:"[^"]*")+)`)

// termsOf stops at a quote that is never closed.
func termsOf(sql string) (terms []term) {
	for sql != "" {
		token, err := postgres{}.next(nil, sql)
		if err != nil {
			break
		}
		first, _ := utf8.DecodeRuneInString(token)
		switch {
		case postgres{}.blank(token):
		case first == '"' || first == '\'':
			mark := token[:1]
			token = quoted.FindString(sql) // the lexer ends a token at a doubled quote
			terms = append(terms, term{text: strings.ReplaceAll(token[1:len(token)-1], mark+mark, mark), name: first == '"', constant: first == '\''})
		case len(token) > 1 && first == '$' && strings.HasSuffix(token, "$"):
			tag := strings.IndexByte(token[1:], '$') + 2
			terms = append(terms, term{text: token[tag : len(token)-tag], constant: true})
		default:
			word := strings.Map(lowerASCII, token)
			terms = append(terms, term{text: word, word: word, name: first == '_' || unicode.IsLetter(first)})
		}
		sql = sql[len(token):]
	}
	return terms
}

// lowerASCII folds a name's letter as PostgreSQL does in UTF-8.
func lowerASCII(r rune) rune {
	if r < utf8.RuneSelf {
		return unicode.ToLower(r)
	}
	return r
}

var (
	startsStatement = regexp.MustCompile(`(?i)^\s*(select|insert|update|delete|merge|with|truncate|table|call|copy|create)\s`)
	endsTableList   = strings.Fields("select with values where group order having window limit offset for union intersect except set returning into loop when ;")
	// takesFrom lists the functions that have FROM between their arguments.
	takesFrom = strings.Fields("extract substring trim overlay")
)

// clause is the state of the reading within one pair of brackets.
type clause struct {
	// wantsTable is set where the next name is a table's, and inList where the name after each comma is.
	wantsTable, inList bool
	written            bool
	// joins is set in a DELETE or a MERGE, whose USING names tables.
	joins bool
	// function is the word before the opening bracket.
	function string
}

// advance notes what a keyword or a sign says of the next name, and reports whether it is such a word.
func (c *clause) advance(previous, word string) bool {
	expect := func(list, written bool) { c.wantsTable, c.inList, c.written = true, list, written }
	switch {
	case word == "from" && previous != "distinct" && !slices.Contains(takesFrom, c.function), word == "using" && c.joins:
		expect(true, previous == "delete")
	case word == "join":
		expect(c.inList, false)
	case word == "into" && (previous == "insert" || previous == "merge"), word == "copy" && !c.wantsTable,
		word == "update" && !slices.Contains([]string{"for", "key", "do", "on", "or", "before", "after"}, previous):
		expect(false, true)
	case word == "truncate", word == "lock" && !c.wantsTable:
		expect(true, word == "truncate")
	case word == "table" && !c.wantsTable && !slices.Contains([]string{"create", "unlogged", "temp", "temporary", "alter", "drop"}, previous),
		word == "like" && previous == "(":
		expect(false, false)
	case word == "delete", word == "merge":
		c.joins = true
	case word == ",":
		c.wantsTable = c.inList
	case slices.Contains(endsTableList, word):
		*c = clause{function: c.function, joins: c.joins && word != ";"}
	default:
		return word == "only" || word == "table" || word == "lateral"
	}
	return true
}

// read adds the names of some SQL, which is inside so many levels of quotes.
func (n *Names) read(sql string, nesting int) {
	terms, firstObject := termsOf(sql), len(n.Objects)
	word := func(i int) string {
		if i < 0 || i >= len(terms) {
			return ""
		}
		return terms[i].word
	}
	var (
		clauses            = []clause{{}}
		queries, temporary = map[string]bool{}, map[string]bool{} // WITH queries and temporary tables hide other tables
		inPath, computes   bool
	)
	for i := 0; i < len(terms); i++ {
		t, c := terms[i], &clauses[len(clauses)-1]
		// A trigger's EXECUTE FUNCTION and a grant's EXECUTE ON build no SQL.
		if t.word == "execute" && nesting > 0 && !slices.Contains([]string{"function", "procedure", "on"}, word(i+1)) {
			computes = n.readExecute(terms[i+1:], nesting) || computes
		}
		if inPath = t.text == "search_path" || inPath && t.word != ";" && t.word != ")"; inPath {
			for _, schema := range append(termsOf(t.text), t) {
				if schema.name {
					n.Schemas, n.SearchPath = append(n.Schemas, schema.text), append(n.SearchPath, schema.text)
				}
			}
		}
		switch {
		case t.word == "(":
			inner := clause{wantsTable: c.wantsTable, function: word(i - 1)}
			c.wantsTable = false
			clauses = append(clauses, inner)
		case t.word == ")":
			clauses = clauses[:max(1, len(clauses)-1)]
		case t.constant:
			c.wantsTable = false
			isBody := word(i-1) == "do" || word(i-1) == "as" || word(i-2) == "language"
			n.AnySchema = n.AnySchema || !isBody && strings.Contains(strings.ToLower(t.text), "search_path")
			switch {
			case nesting >= maxNesting:
			case c.function == "nextval" || c.function == "currval":
				n.read("table "+t.text, nesting+1)
			case isBody || nesting > 0 && startsStatement.MatchString(t.text):
				n.read(t.text, nesting+1)
			case nesting > 0: // as in table_schema = 'crm', or in 'crm.' || name
				schema, _, _ := strings.Cut(t.text, ".")
				n.Schemas = append(n.Schemas, schema)
			}
		case c.advance(word(i-1), t.word):
		case t.name:
			name := Object{Name: t.text}
			if word(i-2) == "temp" || word(i-2) == "temporary" {
				temporary[t.text] = true
			} else if word(i+1) == "as" && slices.Contains([]string{"(", "materialized", "not"}, word(i+2)) && word(i-1) != "table" {
				queries[t.text] = true
			}
			for word(i+1) == "." && i+2 < len(terms) {
				n.Schemas = append(n.Schemas, name.Name)
				name, i = Object{Schema: name.Name, Name: terms[i+2].text}, i+2
			}
			name.Written = c.wantsTable && c.written
			name.Routine = word(i+1) == "(" && !name.Written
			if name.Routine || c.wantsTable && (name.Schema != "" || !queries[name.Name] && !temporary[name.Name]) {
				n.Objects = append(n.Objects, name)
			}
			c.wantsTable = false
		default:
			c.wantsTable = false
		}
		if t.word == ";" {
			clear(queries)
		}
	}
	n.Computes = n.Computes || computes
	n.noteHiding(Names{Objects: n.Objects[firstObject:], Computes: computes}, terms, nesting)
	for i, t := range terms {
		n.Commits = n.Commits || nesting > 0 && (t.word == "commit" && word(i-1) != "on" || t.word == "spi_commit")
	}
}
