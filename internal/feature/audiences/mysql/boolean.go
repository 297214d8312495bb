package mysql

import (
	"database/sql/driver"
	"strconv"

	"github.com/sluice/sluice/internal/core/rule"
)

// boolean is a number, which is true unless it is 0.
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
