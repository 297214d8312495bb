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

var numeral = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?$`)

// input is one of a rule's values, or all of a list of them.
type input struct {
	Name, Text string
	Several    bool
	Choices    []string
	Date       bool
	Relative   *relative

	value json.RawMessage
}

// Day reports whether a date picker can hold the text.
func (i input) Day() bool {
	day, err := time.Parse(time.DateOnly, i.Text)
	return i.Date && (i.Text == "" || err == nil && day.Year() > 0)
}

type relative struct {
	Mode   string      `json:"mode"`
	Anchor string      `json:"anchor"`
	Offset json.Number `json:"offset"`
	Unit   string      `json:"unit"`
}

// Anchors are the choices of what the date counts from.
func (r relative) Anchors() []string {
	return including([]string{"now", "today", "startOfDay", "endOfDay", "startOfWeek", "endOfWeek", "startOfMonth", "endOfMonth", "startOfYear", "endOfYear"}, r.Anchor)
}

// Units are the choices of what it counts.
func (r relative) Units() []string {
	return including([]string{"second", "minute", "hour", "day", "week", "month", "year"}, r.Unit)
}

var lastWeek = relative{"relative", "startOfDay", "-7", "day"}

func (r relative) encode() json.RawMessage { return encode(r) }

func encode(value any) json.RawMessage {
	encoded, _ := json.Marshal(value) // texts, and JSON that has been read
	return encoded
}

// plain is a value as a person types it.
func plain(value json.RawMessage) string {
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
			in.value, in.Text = values[i], plain(values[i])
		}
		date := relative{"relative", "now", "0", "day"}
		switch {
		case in.Date && bytes.HasPrefix(in.value, []byte("{")) && json.Unmarshal(in.value, &date) == nil:
			date.Unit = strings.TrimSuffix(strings.ToLower(date.Unit), "s")
			in.Relative, in.Text = &date, ""
		case field.Values != nil:
			in.Choices = including(slices.Sorted(maps.Keys(field.Values)), in.Text)
		case field.Type == rule.Boolean:
			in.Choices = including([]string{"true", "false"}, in.Text)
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
		return lastWeek.encode()
	case mode == "relative":
		date, offset := *in.Relative, in.Relative.Offset.String()
		if b.take(in.Name+".offset", &offset) {
			whole, _ := strconv.Atoi(offset) // the input takes only numbers, and blank is 0
			date.Offset = json.Number(strconv.Itoa(whole))
		}
		b.take(in.Name+".anchor", &date.Anchor)
		if b.take(in.Name+".unit", &date.Unit); date != *in.Relative {
			return date.encode()
		}
	case mode != "" && in.Relative != nil:
		return nil
	}
	if !b.take(in.Name, &in.Text) {
		return in.value
	}
	if !in.Several {
		return typed(in.Text, field)
	}
	return readList(in.Text, rule.Many.Split(in.value), field)
}

// typed keeps a number or a flag unquoted, for those who read the audience as YAML.
func typed(text string, field rule.Field) json.RawMessage {
	switch {
	case text == "":
		return nil
	case field.Type == rule.Number && numeral.MatchString(text), field.Type == rule.Boolean && (text == "true" || text == "false"):
		return json.RawMessage(text)
	default:
		return encode(text)
	}
}
