package resource

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
)

const byteOrderMark = "\ufeff"

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// asYAML converts a file to what the YAML library can read, and keeps its line numbers. Malformed input is left for the library to
// refuse.
func asYAML(content []byte) []byte {
	content = bytes.TrimPrefix(fromUTF16(content), []byte(byteOrderMark))
	content = bytes.ReplaceAll(content, []byte("\n"+byteOrderMark), []byte("\n")) // of files that were joined
	if !utf8.Valid(content) || !json.Valid(content) {
		return content
	}
	// The library refuses some of JSON's strings: \/, surrogate pairs, raw control characters. Go's escapes are YAML's.
	return jsonString.ReplaceAllFunc(content, func(quoted []byte) []byte {
		var text string
		_ = json.Unmarshal(quoted, &text) // the whole was valid
		return strconv.AppendQuote(nil, text)
	})
}

// fromUTF16 converts what Windows PowerShell writes by default.
func fromUTF16(content []byte) []byte {
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		if len(content) > 0 && len(content)%2 == 0 && order.Uint16(content) == '\ufeff' {
			units := make([]uint16, len(content)/2)
			for i := range units {
				units[i] = order.Uint16(content[2*i:])
			}
			return []byte(string(utf16.Decode(units)))
		}
	}
	return content
}

// maxPunctuation is the most marks of punctuation that a file may have. A value takes about one, so only a file with
// a great many marks in its text is over this limit and within maxNodes.
const maxPunctuation = 2 * maxNodes

// checkPunctuation refuses a file that may be too dense to parse. The YAML library has no limit on values, and builds a
// document's whole tree before it returns, in a hundred times the memory of a dense file. Each mark adds at most two
// values or one comment to that tree. Marks in text count too, because only a parser can tell them apart.
func checkPunctuation(name string, content []byte) error {
	marks := 0
	for i, c := range content {
		// A dash before a letter or a digit, as in a date, starts no item of a list.
		if strings.IndexByte(",:?#[{", c) >= 0 || c == '-' && !startsWord(content[i+1:]) {
			marks++
		}
	}
	if marks > maxPunctuation {
		return fault.Invalid.New("%s is over the limit of %d marks of punctuation (, : - ? # [ {), counting those in text: split it", name, maxPunctuation)
	}
	return nil
}

func startsWord(text []byte) bool {
	return len(text) > 0 && ('0' <= text[0] && text[0] <= '9' || 'a' <= text[0] && text[0] <= 'z' || 'A' <= text[0] && text[0] <= 'Z')
}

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

// YAML writes a resource as Apply reads it.
func YAML(r *models.Resource) (string, error) {
	encoded, err := json.Marshal(struct {
		Kind        string          `json:"kind"`
		Name        string          `json:"name"`
		Folder      string          `json:"folder,omitempty"`
		Description string          `json:"description,omitempty"`
		Spec        json.RawMessage `json:"spec"`
	}{r.Kind, r.Name, r.Folder, r.Description, r.Spec})
	if err != nil {
		return "", err
	}
	var root yaml.Node // a node keeps the order of the fields
	if err := yaml.Unmarshal(asYAML(encoded), &root); err != nil {
		return "", err
	}
	dropStyle(&root)
	var document strings.Builder
	encoder := yaml.NewEncoder(&document)
	encoder.SetIndent(2)
	err = encoder.Encode(&root)
	return document.String(), err
}

// plainLines matches text that a YAML literal block keeps exactly, as it does most SQL. Other spaces and line breaks could be lost
// there.
var plainLines = regexp.MustCompile(`^[^\s\pC\pZ](?:[^\pC\p{Zl}\p{Zp}]|\n|\t)*$`)

// dropStyle leaves quotes only on text that has several lines, and needs them.
func dropStyle(node *yaml.Node) {
	if !strings.Contains(node.Value, "\n") {
		node.Style = 0
	} else if plainLines.MatchString(node.Value) {
		node.Style = yaml.LiteralStyle
	}
	for _, child := range node.Content {
		dropStyle(child)
	}
}
