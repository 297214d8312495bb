package statement

import (
	"regexp"
	"slices"
	"strings"
)

// endsExecute lists what may follow the expression of PL/pgSQL's EXECUTE.
var endsExecute = strings.Fields("; into using loop")

// executed returns the SQL of an EXECUTE, given the terms after that word. It has NULL in place of each value that is quoted as a
// literal. known is false if anything else in it is computed, since that may be a table's name.
func executed(terms []term) (sql string, known bool) {
	if end := slices.IndexFunc(terms, func(t term) bool { return slices.Contains(endsExecute, t.word) }); end >= 0 {
		terms = terms[:end]
	}
	var text strings.Builder
	for _, part := range splitAt(terms, "|") {
		switch function, args := callOf(part); {
		case len(part) == 0: // between the two bars of ||
		case len(part) == 1 && part[0].constant:
			text.WriteString(part[0].text)
		case function == "quote_literal", function == "quote_nullable":
			text.WriteString("null")
		case function == "format":
			if sql, known = formatted(args); !known {
				return "", false
			}
			text.WriteString(sql)
		default:
			return "", false
		}
	}
	return text.String(), true
}

var formatSpecifier = regexp.MustCompile(`%.?`)

// formatted is executed for the arguments of format().
func formatted(args [][]term) (sql string, known bool) {
	constant := func(i int) bool { return i < len(args) && len(args[i]) == 1 && args[i][0].constant }
	if known = constant(0); !known {
		return "", false
	}
	i := 0
	sql = formatSpecifier.ReplaceAllStringFunc(args[0][0].text, func(specifier string) string {
		if specifier == "%%" {
			return "%"
		}
		switch i++; {
		case specifier == "%L":
			return "null"
		case specifier == "%s" && constant(i):
			return args[i][0].text
		case specifier == "%I" && constant(i):
			return `"` + strings.ReplaceAll(args[i][0].text, `"`, `""`) + `"`
		}
		known = false
		return ""
	})
	return sql, known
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

// hidesDenials reports whether a block would go on without a table that it has no right on. It would if it takes its tables from
// information_schema, which leaves those out, or if it catches the error and does not raise it again.
func hidesDenials(terms []term) bool {
	words := make([]string, len(terms))
	for i, t := range terms {
		if words[i] = t.word; t.word == "information_schema" || t.constant && namesInformationSchema.MatchString(t.text) {
			return true
		}
		if i > 0 && words[i-1] == "sqlstate" && (t.text == "42501" || t.text == "42000") {
			words[i] = "insufficient_privilege"
		}
	}
	// Each piece starts with the handlers of one block.
	for _, handlers := range strings.Split(strings.Join(words, " "), " exception when ")[1:] {
		if at := catchesDenials.FindStringIndex(handlers); at != nil && !raisesAgain.MatchString(handlers[at[1]:]) {
			return true
		}
	}
	return false
}

var (
	namesInformationSchema = regexp.MustCompile(`(?i)\binformation_schema\.`)
	// catchesDenials matches up to the statements of the first handler that would get a denial.
	catchesDenials = regexp.MustCompile(`\b(others|insufficient_privilege|syntax_error_or_access_rule_violation)\b.*? then `)
	// raisesAgain matches statements that only report the error, and then raise it again.
	raisesAgain = regexp.MustCompile(`^((raise|get|perform|insert) [^;]*; )*?raise ;`)
)
