package sheet

import (
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/tdewolff/parse/v2/xml"
)

// Excel allows 65,490 styles and about 250 number formats. Programs write more.
const maxStyles, maxNumberFormats = 1 << 20, 1 << 14

// maxFormatBytes limits the format codes in all, since a parsed code takes some fifty times the memory of its text.
const maxFormatBytes = 1 << 20

// styles has the number format of each style, by the number that cells refer to it with.
type styles []*numberFormat

func (s styles) format(style int) *numberFormat {
	if style < 0 || style >= len(s) {
		return nil
	}
	return s[style]
}

// builtInCode returns the code of a built-in number format. The formats of dates and currencies depend on the machine, so one code
// stands for each family of them.
func builtInCode(id int) string {
	switch id {
	case 1:
		return "0"
	case 2:
		return "0.00"
	case 3, 5, 6, 37, 38, 41, 42:
		return "#,##0"
	case 4, 7, 8, 39, 40, 43, 44:
		return "#,##0.00"
	case 9:
		return "0%"
	case 10:
		return "0.00%"
	case 11, 12, 13, 48:
		return "0.00E+00"
	case 14, 15, 16, 17, 27, 28, 29, 30, 31, 36, 50, 51, 52, 53, 54, 57, 58, 71, 72, 73, 74, 81:
		return "yyyy-mm-dd"
	case 18, 20, 32, 34, 55, 75:
		return "hh:mm"
	case 19, 21, 33, 35, 45, 47, 56, 76, 78, 80:
		return "hh:mm:ss"
	case 22, 77:
		return "yyyy-mm-dd hh:mm"
	case 46, 79:
		return "[h]:mm:ss"
	}
	return ""
}

func loadStyles(p parts, name string) (styles, error) {
	if !p.has(name) {
		return nil, nil
	}
	part, err := p.open(name)
	if err != nil {
		return nil, err
	}
	defer part.Close()
	all, err := readStyles(newTokens(part))
	if err != nil {
		return nil, invalid(err, "the workbook's styles cannot be read: %w", err)
	}
	return all, nil
}

// readStyles reads the lists numFmts and cellXfs. Other lists have elements of the same names, which no cell refers to.
func readStyles(t *tokens) (all styles, err error) {
	formats, formatBytes, list, closed := map[int]*numberFormat{}, 0, "", false
	for len(all) <= maxStyles && len(formats) <= maxNumberFormats && formatBytes <= maxFormatBytes {
		kind, err := t.next()
		switch {
		case errors.Is(err, io.EOF) && closed:
			return all, nil
		case errors.Is(err, io.EOF):
			return nil, errCutOff
		case err != nil:
			return nil, err
		case kind == xml.EndTagToken:
			if closed = closed || string(t.name()) == "styleSheet"; string(t.name()) == list {
				list = ""
			}
		case kind == xml.StartTagToken:
			element, id, code := string(t.name()), 0, ""
			open, err := t.tag(func(name, value []byte) {
				switch string(name) {
				case "numFmtId":
					id, _ = strconv.Atoi(string(value)) // an invalid number gives General
				case "formatCode":
					code = string(appendText(nil, value, true))
				}
			})
			switch {
			case err != nil:
				return nil, err
			case element == "styleSheet":
				closed = !open
			case open && (element == "numFmts" || element == "cellXfs"):
				list = element
			case list == "numFmts" && element == "numFmt":
				formats[id], formatBytes = parseNumberFormat(code), formatBytes+len(code)
			case list == "cellXfs" && element == "xf":
				if _, known := formats[id]; !known {
					formats[id] = parseNumberFormat(builtInCode(id))
				}
				all = append(all, formats[id])
			}
		}
	}
	return nil, fmt.Errorf("they are over the limit of %d styles, %d number formats or 1 MiB of number formats: copy the data to a new workbook",
		maxStyles, maxNumberFormats)
}
