package audiences

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/core/rule"
)

// A node's inputs are named by its path: r, r.0, r.0.2.
const topPath = "r"

var placeIndex = regexp.MustCompile(`\[(\d+)\]`)

// pathOf converts a place such as rules[0].rules[2].value to the path of its inputs.
func pathOf(place string) string {
	path := topPath
	for _, match := range placeIndex.FindAllStringSubmatch(place, -1) {
		path += "." + match[1]
	}
	return path
}

// ruleRow is a node of the rule, as the page shows it.
type ruleRow struct {
	rule.Node
	Path, Problem string
	Top, Deepest  bool
	// Match is a group's combinator, behind "not " where it is negated.
	Match string
	Rows  []ruleRow

	Fields, Operators []string
	Label             func(field string) string
	Date              bool
	Inputs            []input
}

// Tree returns the rule's top group.
func (b *builder) Tree() ruleRow { return b.row(b.Spec.Rule, topPath, 1) }

func (b *builder) row(n rule.Node, path string, depth int) ruleRow {
	r := ruleRow{Node: n, Label: b.label, Path: path, Problem: b.problems[path], Top: depth == 1, Deepest: depth >= rule.MaxDepth}
	if n.IsGroup() {
		r.Match = matchOf(n)
		for i, child := range n.Rules[:min(len(n.Rules), rule.MaxNodes)] {
			r.Rows = append(r.Rows, b.row(child, fmt.Sprint(path, ".", i), depth+1))
		}
		return r
	}
	field := b.field(n.Field)
	for _, each := range b.fields {
		r.Fields = append(r.Fields, each.Name)
	}
	r.Date = field.Type == rule.Datetime
	r.Fields, r.Operators, r.Inputs = withChosen(r.Fields, n.Field), withChosen(field.Type.Operators(), n.Operator), inputs(n, field, path)
	return r
}

func matchOf(group rule.Node) string {
	match := "and" // also for what only a muted group may have
	if strings.EqualFold(group.Combinator, "or") {
		match = "or"
	}
	if group.Not {
		return "not " + match
	}
	return match
}

// withChosen adds the chosen value to the choices if they lack it. Otherwise the menu would change the value unnoticed.
func withChosen(choices []string, chosen string) []string {
	if slices.Contains(choices, chosen) {
		return choices
	}
	return append([]string{chosen}, choices...)
}

func (b *builder) field(name string) rule.Field {
	if i := slices.IndexFunc(b.fields, func(f rule.Field) bool { return f.Name == name }); i >= 0 {
		return b.fields[i]
	}
	return rule.Field{Name: name, Type: rule.String}
}

func (b *builder) ruleOn(name string) rule.Node {
	n := rule.Node{Field: name, Operator: b.field(name).Type.Operators()[0]}
	switch field := b.field(name); {
	case field.Type == rule.String && field.Values == nil:
		n.Operator = "contains"
	case field.Type == rule.Datetime:
		n.Operator, n.Value = ">=", encode(defaultRelativeDate)
	}
	return n
}

func (b *builder) newRule() rule.Node {
	if len(b.fields) == 0 || slices.ContainsFunc(b.fields, func(f rule.Field) bool { return f.Name == "name" }) {
		return b.ruleOn("name")
	}
	return b.ruleOn(b.fields[0].Name)
}

func (b *builder) newGroup(combinator string) rule.Node {
	return rule.Node{Combinator: combinator, Rules: []rule.Node{b.newRule()}}
}

// readNode updates a node from the form's inputs. The values are read before the operator, because they belong to the old operator.
func (b *builder) readNode(n *rule.Node, path string, depth int) {
	if n.IsGroup() {
		if match := matchOf(*n); b.readText(path+".match", &match) {
			n.Combinator, n.Not = strings.TrimPrefix(match, "not "), strings.HasPrefix(match, "not ")
		}
		if depth > rule.MaxDepth || len(n.Rules) > rule.MaxNodes {
			n.Rules = n.Rules[:0] // no page has sent this
		}
		for i := range n.Rules {
			b.readNode(&n.Rules[i], fmt.Sprint(path, ".", i), depth+1)
		}
		return
	}
	if field := b.form.Get(path + ".field"); field != "" && field != n.Field {
		*n = b.ruleOn(field)
		return
	}
	b.readValue(n, path, cmp.Or(b.form.Get(path+".operator"), n.Operator))
}

func (b *builder) editTree(verb, path string) {
	var parent *rule.Node
	node, at := &b.Spec.Rule, 0
	for _, step := range strings.Split(path, ".")[1:] {
		var err error
		if at, err = strconv.Atoi(step); err != nil || at < 0 || at >= len(node.Rules) {
			return
		}
		parent, node = node, &node.Rules[at]
	}
	switch {
	case verb == "remove" && parent != nil:
		parent.Rules = slices.Delete(parent.Rules, at, at+1)
		b.Focus = path[:strings.LastIndex(path, ".")] + ".add"
	case verb == "add-rule" && node.IsGroup():
		b.Focus = fmt.Sprint(path, ".", len(node.Rules), ".field")
		node.Rules = append(node.Rules, b.newRule())
	case verb == "add-group" && node.IsGroup():
		b.Focus = fmt.Sprint(path, ".", len(node.Rules), ".0.field")
		node.Rules = append(node.Rules, b.newGroup(map[bool]string{true: "and", false: "or"}[strings.EqualFold(node.Combinator, "or")]))
	}
}

func unfinished(n rule.Node) bool {
	if n.IsGroup() {
		return !n.Muted && slices.ContainsFunc(n.Rules, unfinished)
	}
	return !n.Muted && len(n.Value) == 0 && rule.ArityOf(n.Operator) != rule.None
}
