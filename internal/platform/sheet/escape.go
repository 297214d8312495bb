package sheet

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

var (
	escapes = regexp.MustCompile(`^(?:_x[0-9a-fA-F]{4}_)+`)
	entity  = regexp.MustCompile(`&(?:lt|gt|amp|quot|apos|#[0-9]+|#x[0-9a-fA-F]+);`)
	named   = map[string]string{"lt": "<", "gt": ">", "amp": "&", "quot": `"`, "apos": "'"}
)

// appendText appends XML text, with its line ends normalized and, if entities is set, its entities resolved.
func appendText(to, raw []byte, entities bool) []byte {
	if bytes.IndexByte(raw, '\r') >= 0 {
		raw = bytes.ReplaceAll(bytes.ReplaceAll(raw, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	if entities && bytes.IndexByte(raw, '&') >= 0 {
		return append(to, entity.ReplaceAllFunc(raw, resolve)...)
	}
	return append(to, raw...)
}

// resolve decodes an entity by the rules of XML. HTML's rules would read &#150; as a dash, and the &copy in a URL as a sign.
func resolve(reference []byte) []byte {
	name := string(reference[1 : len(reference)-1])
	if text, ok := named[name]; ok {
		return []byte(text)
	}
	digits, base := name[1:], 10
	if digits[0] == 'x' {
		digits, base = digits[1:], 16
	}
	code, err := strconv.ParseInt(digits, base, 32)
	switch {
	case err != nil || code > utf8.MaxRune:
		return reference
	case code == 0:
		return nil
	case utf16.IsSurrogate(rune(code)):
		return fmt.Appendf(nil, "_x%04x_", code) // for unescape to pair with its other half
	}
	return utf8.AppendRune(nil, rune(code))
}

// unescape resolves the format's own _xHHHH_, each of which is a unit of UTF-16.
func unescape(text []byte) []byte {
	const width = len("_xHHHH_")
	var plain []byte
	for {
		at := bytes.Index(text, []byte("_x"))
		if at < 0 {
			break
		}
		run := escapes.Find(text[at:])
		if run == nil {
			plain, text = append(plain, text[:at+1]...), text[at+1:]
			continue
		}
		units := make([]uint16, len(run)/width)
		for i := range units {
			unit, _ := strconv.ParseUint(string(run[i*width+2:][:4]), 16, 16) // the pattern saw to it
			units[i] = uint16(unit)
		}
		plain = append(append(plain, text[:at]...), dropNULs([]byte(string(utf16.Decode(units))))...)
		text = text[at+len(run):]
	}
	if plain == nil {
		return text
	}
	return append(plain, text...)
}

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
