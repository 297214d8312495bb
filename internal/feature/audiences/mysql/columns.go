package mysql

import (
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/rule"
)

// text is a text column. It is compared as bytes, because every collation that both servers have ignores trailing spaces.
type text struct {
	value string // in UTF-8
	// indexed, if set, is the bare column, and form converts a value to its type. Comparing those is less exact, but can use an index.
	indexed, form string
}

func utf8Of(value string) string { return "convert(" + value + " using utf8mb4)" }

func bytesOf(value string) string { return "cast(" + value + " as binary)" }

func (s *session) textOf(a attribute) text {
	c := text{value: utf8Of(a.sql())}
	switch {
	case a.isBinary():
		return text{utf8Of("lower(hex(" + a.sql() + "))"), a.sql(), "unhex(?)"}
	case a.is("timestamp"): // the same in every zone
		r := s.instant(a)
		c.value = utf8Of(fmt.Sprintf("convert_tz(%s, '%s', '+00:00')", r.value, r.zone))
	case a.isInteger(), a.is("decimal"):
		n := numberOf(a)
		return text{utf8Of(n.value), n.value, n.form}
	case a.charset == "utf8mb4", a.is("uuid", "inet4", "inet6"):
		c.indexed, c.form = a.sql(), "?"
	case a.charset != "": // bare, a value that the character set lacks would fail the query
		c.indexed, c.form = a.sql(), fmt.Sprintf("convert(%s using %s) collate %s", asText, a.charset, a.collation)
	}
	return c
}

func (c text) test(d *dialect, test rule.Condition) string {
	switch {
	case test.Op == rule.Present:
		return c.value + " is not null"
	case test.Op == rule.OneOf:
		return c.among(d, test.Values)
	case dataset.Comparison(test.Op) == "":
		return bytesOf(c.value) + " like " + d.bind("?", dataset.LikePattern(test, "!")) + " escape '!'"
	default:
		return d.compare(bytesOf(c.value), test.Op, "?", nearest{text: test.Values[0]})
	}
}

func (c text) among(d *dialect, values []string) string {
	if c.indexed == "" || len(values) > keysPerQuery {
		return d.in(bytesOf(c.value), "?", values)
	}
	return d.All([]string{d.in(c.indexed, c.form, values), d.in(bytesOf(c.value), "?", values)})
}

func (c text) selected() string { return c.value }

func (text) encode(to []byte, value driver.Value) ([]byte, error) {
	encoded, err := json.Marshal(stringOf(value))
	return append(to, encoded...), err
}

// boolean is a numeric column that is read as true unless it is 0.
type boolean struct{ value string }

func (c boolean) test(_ *dialect, test rule.Condition) string {
	switch {
	case test.Op == rule.Present:
		return c.value + " is not null"
	case test.Values[0] == "true":
		return c.selected()
	default:
		return c.value + " = 0"
	}
}

func (c boolean) selected() string { return c.value + " <> 0" }

func (boolean) encode(to []byte, value driver.Value) ([]byte, error) {
	return strconv.AppendBool(to, value == int64(1)), nil
}

// list is a column that holds a JSON array.
type list struct{ value string }

// test goes through the items, since json_contains would tell 1 from "1" and, on MariaDB, é from its escape.
func (c list) test(d *dialect, test rule.Condition) string {
	if test.Op == rule.Present {
		return "json_length(" + c.value + ") > 0"
	}
	return fmt.Sprintf("(select count(*) from json_table(%s, '$[*]' columns (item longtext character set utf8mb4 path '$')) items where %s) > 0",
		c.value, d.in(bytesOf("items.item"), "?", test.Values))
}

func (c list) selected() string { return c.value }

func (list) encode(to []byte, value driver.Value) ([]byte, error) {
	var items []json.RawMessage
	if err := json.Unmarshal(appendText(nil, value), &items); err != nil {
		return nil, err
	}
	for i, item := range items {
		if item[0] != '"' && string(item) != "null" {
			items[i], _ = json.Marshal(string(item)) // text always encodes
		}
	}
	encoded, err := json.Marshal(items)
	return append(to, encoded...), err
}

// key is the column that tells one member from another.
type key struct {
	name, selected string
	// among builds a test that is true on the rows whose keys have exactly these spellings.
	among func(d *dialect, keys []string) string
}

var canonicalInteger = regexp.MustCompile(`^(0|-?[1-9][0-9]{0,19})$`)

func (s *session) keyOf(a attribute) key {
	if a.isInteger() {
		n := numberOf(a)
		return key{a.name, n.value, func(d *dialect, keys []string) string {
			keys = slices.DeleteFunc(slices.Clone(keys), func(k string) bool { return !canonicalInteger.MatchString(k) })
			return n.test(d, rule.Condition{Op: rule.OneOf, Values: keys})
		}}
	}
	c := s.textOf(a)
	if a.charset == "utf8mb4" { // it arrives as it is
		return key{a.name, a.sql(), c.among}
	}
	return key{a.name, c.value, c.among}
}
