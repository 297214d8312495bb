package paging

import (
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/schema"

	"github.com/sluice/sluice/internal/platform/connect"
)

// Condition requires a column to have a value. The zero Condition matches every row.
type Condition struct {
	column  bun.Safe
	value   schema.QueryAppender
	indexed bool
}

// Equal requires a value, unless the value is "". indexed says that an index has the rows of this value in the order of the list.
func Equal[T ~string](column bun.Safe, value T, indexed bool) Condition {
	if value == "" {
		return Condition{}
	}
	return Condition{column, bun.SafeQuery("?", connect.Text(string(value))), indexed}
}

// EqualID is Equal for a column of serial numbers. An id of 0 matches every row.
func EqualID(column bun.Safe, id int32, indexed bool) Condition {
	if id == 0 {
		return Condition{}
	}
	return Condition{column, bun.SafeQuery("?", id), indexed}
}

// EqualFold is Equal in any letter case, for a column that is indexed in lower case.
func EqualFold(column bun.Safe, value string) Condition {
	if value == "" {
		return Condition{}
	}
	return Condition{"lower(" + column + ")", bun.SafeQuery("lower(?)", connect.Text(value)), true}
}

// Filter adds conditions to the query of a list that has the newest first. It makes PostgreSQL read along the index of the first
// indexed condition. Call it before ordering the query.
//
// The planner assumes that values are spread evenly over time and are independent. So it would walk the whole table by time,
// expecting to fill the page soon. Ordering by the column too leaves it only that column's index. Comparing with an array keeps it
// from dropping that part of the order as constant.
func Filter(query *bun.SelectQuery, conditions ...Condition) *bun.SelectQuery {
	indexChosen := false
	for _, c := range conditions {
		switch {
		case c.value == nil:
		case c.indexed && !indexChosen:
			query.Where("? = any (array[?])", c.column, c.value).OrderExpr("? desc", c.column)
			indexChosen = true
		default:
			query.Where("? = ?", c.column, c.value)
		}
	}
	return query
}
