package ruletest

import (
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/core/rule"
)

var complements = map[string]string{
	"!=": "=", "notIn": "in", "notBetween": "between", "null": "notNull",
	"doesNotContain": "contains", "doesNotBeginWith": "beginsWith", "doesNotEndWith": "endsWith",
}

// Matches evaluates a generated tree on a row, in plain Go. It shares no code with rule.Resolve, so that the two share no bugs.
func Matches(n rule.Node, row Row, clock rule.Clock) bool {
	if n.Field != "" {
		if positive, negated := complements[n.Operator]; negated {
			n.Operator = positive
			return !passes(n, row.Values[n.Field], clock)
		}
		return passes(n, row.Values[n.Field], clock)
	}
	all, some := true, false
	for _, child := range n.Rules {
		if !child.Muted {
			matches := Matches(child, row, clock)
			all, some = all && matches, some || matches
		}
	}
	if n.Combinator == "or" {
		return some != n.Not
	}
	return all != n.Not
}

func passes(n rule.Node, held any, clock rule.Clock) bool {
	list, isList := held.([]string)
	if held == nil || isList && len(list) == 0 {
		return false
	}
	values := operands(n)
	order := func(i int) int { return compare(held, values[i], clock) }
	switch {
	case n.Operator == "notNull":
		return true
	case isList:
		return slices.ContainsFunc(values, func(value string) bool { return slices.Contains(list, value) })
	}
	switch n.Operator {
	case "=", "in":
		return slices.ContainsFunc(values, func(value string) bool { return compare(held, value, clock) == 0 })
	case "<":
		return order(0) < 0
	case "<=":
		return order(0) <= 0
	case ">":
		return order(0) > 0
	case ">=":
		return order(0) >= 0
	case "between":
		return order(0) >= 0 && order(1) <= 0
	case "contains":
		return strings.Contains(fmt.Sprint(held), values[0])
	case "beginsWith":
		return strings.HasPrefix(fmt.Sprint(held), values[0])
	case "endsWith":
		return strings.HasSuffix(fmt.Sprint(held), values[0])
	}
	panic("the evaluator lacks the operator " + n.Operator)
}

// operands gives a leaf's values as text, with the words of a dictionary looked up.
func operands(n rule.Node) (values []string) {
	var raws []json.RawMessage
	if json.Unmarshal(n.Value, &raws) != nil {
		raws = []json.RawMessage{n.Value}
	}
	for _, raw := range raws {
		for _, field := range Fields() {
			if field.Name == n.Field && field.Values[unquote(raw)] != nil {
				raw = field.Values[unquote(raw)]
			}
		}
		values = append(values, unquote(raw))
	}
	return values
}

func unquote(raw json.RawMessage) (text string) {
	if json.Unmarshal(raw, &text) != nil {
		return string(raw)
	}
	return text
}

func compare(held any, value string, clock rule.Clock) int {
	switch held := held.(type) {
	case json.Number:
		a, _ := new(big.Rat).SetString(held.String())
		b, _ := new(big.Rat).SetString(value)
		return a.Cmp(b)
	case time.Time:
		if day, alone := dayOf(value, clock); alone {
			return strings.Compare(held.In(clock.Zone).Format(time.DateOnly), day)
		}
		return held.Compare(instant(value, clock))
	default:
		return strings.Compare(fmt.Sprint(held), value)
	}
}

type relativeDate struct {
	Anchor, Unit string
	Offset       int
}

// dayOf returns the day that a value names, if it names no time of that day.
func dayOf(value string, clock rule.Clock) (day string, alone bool) {
	var date relativeDate
	if json.Unmarshal([]byte(value), &date) == nil {
		return clock.Now.In(clock.Zone).AddDate(0, 0, date.Offset).Format(time.DateOnly), date.Anchor == "today"
	}
	return value, len(value) == len(time.DateOnly)
}

func instant(value string, clock rule.Clock) time.Time {
	for _, layout := range []string{time.RFC3339, time.DateTime} {
		if t, err := time.ParseInLocation(layout, value, clock.Zone); err == nil {
			return t
		}
	}
	var date relativeDate
	if err := json.Unmarshal([]byte(value), &date); err != nil {
		panic(err)
	}
	t, hours := clock.Now.In(clock.Zone), time.Duration(date.Offset)*time.Hour
	if date.Unit == "day" {
		t, hours = t.AddDate(0, 0, date.Offset), 0
	}
	switch year, month, day := t.Date(); date.Anchor {
	case "startOfDay":
		t = time.Date(year, month, day, 0, 0, 0, 0, clock.Zone)
	case "endOfDay":
		t = time.Date(year, month, day, 23, 59, 59, 999_999_000, clock.Zone)
	}
	return t.Add(hours)
}
