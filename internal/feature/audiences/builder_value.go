package audiences

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/shell/console"
)

var numberPattern = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?$`)

// input is one of a rule's values, or all of a list of them.
type input struct {
	Name, Text string
	Several    bool
	Choices    []string
	Date       bool
	Relative   *relativeDate

	value json.RawMessage
}

// Day reports whether a date picker can hold the text.
func (i input) Day() bool {
	day, err := time.Parse(time.DateOnly, i.Text)
	return i.Date && (i.Text == "" || err == nil && day.Year() > 0)
}

type relativeDate struct {
	Mode   string      `json:"mode"`
	Anchor string      `json:"anchor"`
	Offset json.Number `json:"offset"`
	Unit   string      `json:"unit"`
}

// Anchors lists the choices of what the date counts from.
func (r relativeDate) Anchors() []string {
	return withChosen([]string{
		"now", "today", "startOfDay", "endOfDay", "startOfWeek", "endOfWeek", "startOfMonth", "endOfMonth", "startOfYear", "endOfYear",
	}, r.Anchor)
}

// Units lists the choices of the offset's unit.
func (r relativeDate) Units() []string {
	return withChosen([]string{"second", "minute", "hour", "day", "week", "month", "year"}, r.Unit)
}

var defaultRelativeDate = relativeDate{"relative", "startOfDay", "-7", "day"}

func encode(value any) json.RawMessage {
	encoded, _ := json.Marshal(value) // texts, and JSON that has been read
	return encoded
}

// displayText returns a value as a person types it.
func displayText(value json.RawMessage) string {
	if string(value) == "null" {
		return ""
	}
	return console.JSONText(value)
}

func inputs(n rule.Node, field rule.Field, path string) []input {
	arity := rule.ArityOf(n.Operator)
	values := arity.Split(n.Value)
	if arity == rule.Many {
		return []input{{Name: path + ".v0", Text: listText(values), Several: true, value: n.Value}}
	}
	all := make([]input, map[rule.Arity]int{rule.One: 1, rule.Two: 2}[arity])
	for i := range all {
		in := input{Name: fmt.Sprint(path, ".v", i), Date: field.Type == rule.Datetime}
		if i < len(values) {
			in.value, in.Text = values[i], displayText(values[i])
		}
		date := relativeDate{"relative", "now", "0", "day"}
		switch {
		case in.Date && bytes.HasPrefix(in.value, []byte("{")) && json.Unmarshal(in.value, &date) == nil:
			date.Unit = strings.TrimSuffix(strings.ToLower(date.Unit), "s")
			in.Relative, in.Text = &date, ""
		case field.Values != nil:
			in.Choices = withChosen(slices.Sorted(maps.Keys(field.Values)), in.Text)
		case field.Type == rule.Boolean:
			in.Choices = withChosen([]string{"true", "false"}, in.Text)
		}
		all[i] = in
	}
	return all
}

// readValue sets a rule's value from its inputs, and then fits that to its new operator.
func (b *builder) readValue(n *rule.Node, path, operator string) {
	field, was, becomes := b.field(n.Field), rule.ArityOf(n.Operator), rule.ArityOf(operator)
	var values []json.RawMessage
	changed := was != becomes
	for _, in := range inputs(*n, field, path) {
		value := b.readInput(in, field)
		if changed = changed || !bytes.Equal(value, in.value); in.Several {
			values = rule.Many.Split(value)
		} else {
			values = append(values, value)
		}
	}
	if n.Operator = operator; !changed {
		return
	}
	switch {
	case becomes == rule.None || !slices.ContainsFunc(values, func(value json.RawMessage) bool { return len(value) > 0 }):
		n.Value = nil
	case becomes == rule.One:
		n.Value = values[0]
	case becomes == rule.Two:
		n.Value = encode(append(values, nil)[:2])
	default:
		n.Value = encode(values)
	}
}

func (b *builder) readInput(in input, field rule.Field) json.RawMessage {
	switch mode := b.form.Get(in.Name + ".mode"); {
	case mode == "relative" && in.Relative == nil:
		return encode(defaultRelativeDate)
	case mode == "relative":
		date, offset := *in.Relative, in.Relative.Offset.String()
		if b.readText(in.Name+".offset", &offset) {
			whole, _ := strconv.Atoi(offset) // the input takes only numbers, and blank is 0
			date.Offset = json.Number(strconv.Itoa(whole))
		}
		b.readText(in.Name+".anchor", &date.Anchor)
		if b.readText(in.Name+".unit", &date.Unit); date != *in.Relative {
			return encode(date)
		}
	case mode != "" && in.Relative != nil:
		return nil
	}
	if !b.readText(in.Name, &in.Text) {
		return in.value
	}
	if !in.Several {
		return parseValue(in.Text, field)
	}
	return readList(in.Text, rule.Many.Split(in.value), field)
}

// parseValue converts typed text to JSON. A number or a boolean stays unquoted, for those who read the audience as YAML.
func parseValue(text string, field rule.Field) json.RawMessage {
	switch {
	case text == "":
		return nil
	case field.Type == rule.Number && numberPattern.MatchString(text), field.Type == rule.Boolean && (text == "true" || text == "false"):
		return json.RawMessage(text)
	default:
		return encode(text)
	}
}

// listItem is a value of a typed list, and the comma after it. As in CSV, a value may stand in double quotes, and a quote in it
// is then doubled. Unlike CSV, the Chinese comma separates values too.
var listItem = regexp.MustCompile(`\s*(?:("(?:[^"]|"")*")\s*|([^,，]*))(?:[,，]|$)`)

// listText writes values for one input, with quotes around those that would not read back without them.
func listText(values []json.RawMessage) string {
	var texts []string
	for _, value := range values {
		text := displayText(value)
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
		if shown := withoutLineBreaks(displayText(value)); shown != "" {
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
			values = append(values, parseValue(item, field))
		}
	}
	if values == nil {
		return nil
	}
	return encode(values)
}
