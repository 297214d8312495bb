package mysql

import (
	"database/sql/driver"
	"encoding/json"
	"fmt"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/rule"
)

// text is compared as bytes: every collation that both servers have ignores trailing spaces.
type text struct {
	value string // in UTF-8
	// indexed, if set, is the bare column, and form makes a value of its type. Their equality is looser, and has the index.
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
