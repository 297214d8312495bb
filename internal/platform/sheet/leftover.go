package sheet

import (
	"bytes"
	"regexp"
	"slices"
)

// leftoverEscape matches an escaped control character, such as _x000d_. The program that exports archives writes them in cells
// where LibreOffice does not decode them. LibreOffice then saves them as text, so its workbooks and all CSV are decoded again.
var leftoverEscape = regexp.MustCompile(`_x(00[01][0-9a-f]|005f|fff[ef])_`)

func decodeLeftovers(cells []Cell) []Cell {
	for i, cell := range cells {
		if bytes.Contains(cell.Value, []byte("_x")) {
			cells[i].Value = bytes.TrimSpace(leftoverEscape.ReplaceAllFunc(cell.Value, unescape))
		}
	}
	return slices.DeleteFunc(cells, func(cell Cell) bool { return len(cell.Value) == 0 })
}

// guardLeftovers escapes text that only looks like a leftover escape, so that it is not decoded when read.
func guardLeftovers(text []byte) (guarded []byte) {
	for at := leftoverEscape.FindIndex(text); at != nil; at = leftoverEscape.FindIndex(text) {
		guarded, text = append(append(guarded, text[:at[0]]...), "_x005f_"...), text[at[0]+1:]
	}
	if guarded == nil {
		return text
	}
	return append(guarded, text...)
}
