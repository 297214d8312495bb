package sheet

import (
	"errors"
	"regexp"
)

var (
	fenceLine = regexp.MustCompile("^(```+|~~~+) ?[\\w-]*$")

	errOutsideFence = errors.New("it is outside the Markdown fence that holds the table: delete it, or move it inside")
)

// fences follows the Markdown fences round a table that was copied from a chat or a page.
type fences struct{ seen int }

// accept reports false for a line that is a fence. It sets the Flaw of a row that follows a closing fence.
func (f *fences) accept(row *Row) bool {
	if first := row.Cells[0].Value; len(row.Cells) == 1 && (first[0] == '`' || first[0] == '~') && fenceLine.Match(first) {
		f.seen++
		return false
	}
	if f.seen > 0 && f.seen%2 == 0 {
		row.Flaw = errOutsideFence
	}
	return true
}
