package statement

import (
	"regexp"
	"slices"
	"strings"
)

// endsExecute lists what may follow the expression of PL/pgSQL's EXECUTE.
var endsExecute = strings.Fields("; into using loop")

// computedPart stands for each part of an EXECUTE's SQL that is known only at run time.
const computedPart = "sluice_computed"

// executed returns the SQL of an EXECUTE, given the terms after that word. A value that is quoted as a literal becomes NULL, and
// any other computed part becomes computedPart. quoted is false if such a part may be any SQL, and not only a quoted identifier.
func executed(terms []term) (sql string, quoted bool) {
	if end := slices.IndexFunc(terms, func(t term) bool { return slices.Contains(endsExecute, t.word) }); end >= 0 {
		terms = terms[:end]
	}
	var text strings.Builder
	quoted = true
	for _, part := range splitAt(terms, "|") {
		switch function, args := callOf(part); {
		case len(part) == 0: // between the two bars of ||
		case isConstant(part):
			text.WriteString(part[0].text)
		case function == "quote_literal", function == "quote_nullable":
			text.WriteString("null")
		case function == "format" && isConstant(args[0]):
			piece, pieceQuoted := formatted(args)
			text.WriteString(piece)
			quoted = quoted && pieceQuoted
		default:
			text.WriteString(computedPart)
			quoted = quoted && function == "quote_ident"
		}
	}
	return text.String(), quoted
}

func isConstant(terms []term) bool { return len(terms) == 1 && terms[0].constant }

var formatSpecifier = regexp.MustCompile(`%.?`)

// formatted does the work of executed for a call of format() whose first argument is a constant.
func formatted(args [][]term) (sql string, quoted bool) {
	i, quoted := 0, true
	sql = formatSpecifier.ReplaceAllStringFunc(args[0][0].text, func(specifier string) string {
		if specifier == "%%" {
			return "%"
		}
		i++
		switch constant := i < len(args) && isConstant(args[i]); {
		case specifier == "%L":
			return "null"
		case specifier == "%s" && constant:
			return args[i][0].text
		case specifier == "%I" && constant:
			return `"` + strings.ReplaceAll(args[i][0].text, `"`, `""`) + `"`
		}
		quoted = quoted && specifier == "%I"
		return computedPart
	})
	return sql, quoted
}

// readExecute adds the names in the SQL of an EXECUTE, and reports whether the name of a table or a routine may be computed there.
func (n *Names) readExecute(terms []term, nesting int) (computes bool) {
	if nesting >= maxNesting {
		return true
	}
	sql, quoted := executed(terms)
	isComputed := func(name string) bool { return strings.Contains(name, computedPart) }
	objects, schemas := len(n.Objects), len(n.Schemas)
	n.read(sql, nesting+1)
	for _, object := range n.Objects[objects:] {
		computes, n.ComputesSchema = computes || isComputed(object.Name), n.ComputesSchema || isComputed(object.Schema)
		// A name that is computed whole and without quotes may bring its own schema.
		n.ComputesUnqualified = n.ComputesUnqualified || object.Schema == "" && isComputed(object.Name) && (quoted || object.Name != computedPart)
	}
	return computes || !quoted || slices.ContainsFunc(n.Schemas[schemas:], isComputed)
}

// callOf reads terms as a call of a function. The name is empty if they are something else.
func callOf(terms []term) (function string, args [][]term) {
	if len(terms) < 3 || terms[1].word != "(" || terms[len(terms)-1].word != ")" {
		return "", nil
	}
	return terms[0].word, splitAt(terms[2:len(terms)-1], ",")
}

// splitAt splits terms at each such sign that is outside brackets.
func splitAt(terms []term, sign string) (parts [][]term) {
	depth, start := 0, 0
	for i, t := range terms {
		switch {
		case t.word == "(", t.word == "[":
			depth++
		case t.word == ")", t.word == "]":
			depth--
		case t.word == sign && depth == 0:
			parts, start = append(parts, terms[start:i]), i+1
		}
	}
	return append(parts, terms[start:])
}

// noteHiding records the ways in which a block could go on without a table that the role has no right on.
func (n *Names) noteHiding(block Names, terms []term, nesting int) {
	words, lists := make([]string, len(terms)), false
	for i, t := range terms {
		words[i] = t.word
		lists = lists || t.word == "information_schema" || nesting > 0 && t.constant && namesInformationSchema.MatchString(t.text)
		if i > 0 && words[i-1] == "sqlstate" && (t.text == "42501" || t.text == "42000") {
			words[i] = "insufficient_privilege"
		}
	}
	// Each piece starts with the handlers of one block.
	for _, handlers := range strings.Split(strings.Join(words, " "), " exception when ")[1:] {
		for i, at := range catchesDenials.FindAllStringIndex(handlers, -1) {
			raise := raisesError.FindStringSubmatch(handlers[at[1]:])
			n.Swallows = n.Swallows || raise == nil
			if i == 0 && (raise == nil || raise[1] != ";") {
				n.Catching = append(n.Catching, block)
			}
		}
	}
	if lists { // The list can be passed to a routine, but not to a trigger.
		block.Objects = slices.DeleteFunc(slices.Clone(block.Objects), func(o Object) bool { return !o.Routine })
		n.Listing = append(n.Listing, block)
	}
}

var (
	namesInformationSchema = regexp.MustCompile(`(?i)\binformation_schema\.`)
	// catchesDenials matches up to the statements of a handler that would get a denial.
	catchesDenials = regexp.MustCompile(`\b(others|insufficient_privilege|syntax_error_or_access_rule_violation)\b.*? then `)
	// raisesError matches statements that only report the error, and then raise one. Its group is ";" if that is the same error.
	raisesError = regexp.MustCompile(`^(?:(?:raise|get|perform|insert) [^;]*; )*?raise (;|exception |using |sqlstate | )`)
)
