package mysql

import (
	"database/sql/driver"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/sluice/sluice/internal/core/rule"
)

// The most digits that a DECIMAL has, and the most of them after the point on both servers.
const (
	maxDigits = 65
	maxScale  = 30
)

// number is compared in its column's own type, which keeps the index. As text or as doubles, 2^53 would equal 2^53 + 1.
type number struct {
	value, form string
	next        func(decimal.Decimal) nearest
}

func numberOf(a attribute) number {
	value := a.sql()
	if a.is("bit", "year") || strings.Contains(a.full, "zerofill") { // a YEAR would equal 25 in 2025
		value = "(" + value + " + 0)"
	}
	switch {
	case a.is("float"):
		return number{value: value, form: "cast(? as double)", next: nextFloat(32, math.MaxFloat32)}
	case a.is("double"):
		return number{value: value, form: "cast(? as double)", next: nextFloat(64, math.MaxFloat64)}
	case a.is("decimal"):
		return fixedPoint(value, a.scale)
	case a.is("bit"), strings.Contains(a.full, "unsigned"):
		return number{value: value, form: "cast(" + asText + " as unsigned)", next: nextWithin(0, decimal.Zero, decimal.NewFromUint64(math.MaxUint64))}
	default:
		return number{value: value, form: "cast(? as signed)", next: nextWithin(0, decimal.NewFromInt(math.MinInt64), decimal.NewFromInt(math.MaxInt64))}
	}
}

func fixedPoint(value string, scale int32) number {
	most := decimal.New(1, maxDigits-scale).Sub(decimal.New(1, -scale))
	return number{value: value, form: fmt.Sprintf("cast(? as decimal(%d, %d))", maxDigits, scale), next: nextWithin(scale, most.Neg(), most)}
}

func nextWithin(scale int32, least, most decimal.Decimal) func(decimal.Decimal) nearest {
	return func(wanted decimal.Decimal) nearest {
		held := decimal.Max(least, decimal.Min(most, wanted.Truncate(scale)))
		return nearest{held.String(), held.Cmp(wanted)}
	}
}

// nextFloat takes a float for what it prints as: widened, 0.1 would not be 0.1.
func nextFloat(bits int, most float64) func(decimal.Decimal) nearest {
	return func(wanted decimal.Decimal) nearest {
		held, _ := strconv.ParseFloat(wanted.String(), bits) // out of range, it is infinite
		held = max(-most, min(most, held))
		printed := decimal.RequireFromString(strconv.FormatFloat(held, 'e', -1, bits))
		return nearest{strconv.FormatFloat(held, 'e', -1, 64), printed.Cmp(wanted)}
	}
}

func (c number) test(d *dialect, test rule.Condition) string {
	switch test.Op {
	case rule.Present:
		return c.value + " is not null"
	case rule.OneOf:
		var held []string
		for _, value := range test.Values {
			if n := c.next(decimal.RequireFromString(value)); n.side == 0 {
				held = append(held, n.text)
			}
		}
		return d.in(c.value, c.form, held)
	default:
		return d.compare(c.value, test.Op, c.form, c.next(decimal.RequireFromString(test.Values[0])))
	}
}

func (c number) selected() string { return c.value }

func (number) encode(to []byte, value driver.Value) ([]byte, error) {
	return appendText(to, value), nil
}
