package mysql_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/core/rule"
)

func TestANumberInTextIsComparedToEveryDigit(t *testing.T) {
	t.Parallel()
	long := "1" + strings.Repeat("0", 39)
	numbers := []string{"0", "-0.0e-7", "12", "0012.50E+0", ".125e2", "1e-40", "2e-40", "1e40", long + "0", long + "1", "0." + long + "1", "0.1", "9e99"}
	for _, n := range slices.Clone(numbers[2:]) {
		numbers = append(numbers, "-"+n)
	}
	f := newFixture(t, `create table t (id int primary key, c text); insert into t values (0, 'minus 1e40'), (-1, null)`)
	for i, n := range numbers {
		f.exec(`insert into t values (?, ?)`, 10+i, " "+n+"\n")
	}
	reader := f.Open(f.Dataset("t", "id", rule.Field{Name: "c", Type: rule.Number}), shanghai)
	for _, asked := range numbers {
		value := decimal.RequireFromString(asked)
		for operator, sides := range map[string][]int{"<": {-1}, "<=": {-1, 0}, "=": {0}, ">=": {0, 1}, ">": {1}} {
			var want []string
			for i, n := range numbers {
				if slices.Contains(sides, decimal.RequireFromString(n).Cmp(value)) {
					want = append(want, fmt.Sprint(10+i))
				}
			}
			assert.Equal(t, strings.Join(want, " "), f.matches(reader, "c", operator, value.String()), "%s %s", operator, asked)
		}
	}
}
