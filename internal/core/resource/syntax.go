package resource

import (
	"bytes"
	"fmt"
	"regexp"
)

// syntaxHint names a likely cause of a file's syntax error, or returns "". It looks for what editors and pasting leave in
// a file, which is hard to see and which the YAML library's errors do not name.
func syntaxHint(content []byte) string {
	for _, slip := range []struct{ pattern, hint string }{
		{"(?m)^```", "is a Markdown fence: delete it"},
		{`(?m)^[ -]*(\w+:)?\x{A0}`, "has a no-break space: type an ordinary space"},
		{`(?m)^\t+(- |\w+:)`, "is indented with a tab: use spaces"},
	} {
		if at := regexp.MustCompile(slip.pattern).FindIndex(content); at != nil {
			return fmt.Sprintf(" (line %d %s)", bytes.Count(content[:at[0]], []byte("\n"))+1, slip.hint)
		}
	}
	return ""
}
