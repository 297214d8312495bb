package audiences

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/sluice/sluice/internal/core/rule"
)

// listItem is a value of a typed list, and the comma after it. As in CSV, a value may stand in double quotes, and a quote in it
// is then doubled. Unlike CSV, the Chinese comma separates values too.
var listItem = regexp.MustCompile(`\s*(?:("(?:[^"]|"")*")\s*|([^,，]*))(?:[,，]|$)`)

// listText writes values for one input, with quotes around those that would not read back without them.
func listText(values []json.RawMessage) string {
	var texts []string
	for _, value := range values {
		text := plain(value)
		if strings.ContainsAny(text, `,，"`) || text != strings.TrimSpace(text) || string(value) == `""` {
			text = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, ", ")
}

// readList is the reverse of listText. A value that was in the list before is kept as it was written.
func readList(text string, before []json.RawMessage, field rule.Field) json.RawMessage {
	known := map[string]json.RawMessage{}
	for _, value := range before {
		if shown := withoutLineBreaks(plain(value)); shown != "" {
			known[shown] = value
		}
	}
	var values []json.RawMessage
	for _, match := range listItem.FindAllStringSubmatch(text, -1) {
		quoted, item := match[1], strings.TrimSpace(match[2])
		if quoted != "" {
			item = strings.ReplaceAll(quoted[1:len(quoted)-1], `""`, `"`)
		}
		switch {
		case known[item] != nil:
			values = append(values, known[item])
		case quoted != "":
			values = append(values, encode(item))
		case item != "":
			values = append(values, typed(item, field))
		}
	}
	if values == nil {
		return nil
	}
	return encode(values)
}
