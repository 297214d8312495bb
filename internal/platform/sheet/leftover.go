package sheet

import (
	"bytes"
	"regexp"
	"slices"
)

// The archives' exporter writes control characters as _x000d_, in cells where LibreOffice does not decode that. It
// saves them on as text, in a workbook or a .csv, and so those are decoded once more.
var leftoverEscape = regexp.MustCompile(`_x(00[01][0-9a-f]|005f|fff[ef])_`)

func decodeLeftovers(cells []Cell) []Cell {
	for i, cell := range cells {
		if bytes.Contains(cell.Value, []byte("_x")) {
			cells[i].Value = bytes.TrimSpace(leftoverEscape.ReplaceAllFunc(cell.Value, unescape))
		}
	}
	return slices.DeleteFunc(cells, func(cell Cell) bool { return len(cell.Value) == 0 })
}

// guardLeftovers keeps text that only looks like one from being decoded.
func guardLeftovers(text []byte) (guarded []byte) {
	for at := leftoverEscape.FindIndex(text); at != nil; at = leftoverEscape.FindIndex(text) {
		guarded, text = append(append(guarded, text[:at[0]]...), "_x005f_"...), text[at[0]+1:]
	}
	if guarded == nil {
		return text
	}
	return append(guarded, text...)
}
