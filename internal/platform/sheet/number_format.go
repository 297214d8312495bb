package sheet

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tdewolff/parse/v2/xml"
)

// numberFormat is a parsed format code, such as #,##0.00;(#,##0.00). It has from one to three sections.
//
// excelize formats only the cells of a workbook that it has loaded, and rounds them. Its tokenizer, nfp, takes a digit
// inside quotes for a placeholder.
type numberFormat []section

// section is the part of a format code between two semicolons.
type section struct {
	// whole and fraction are what stands before and after the decimal point.
	whole, fraction []formatItem
	condition       func(float64) bool // nil unless it has one, such as [<=9999999]

	// codeBytes is the length of the whole format code, whose text a cell may show beside its number.
	codeBytes int

	grouped  bool
	percents int
	// inexact is set for exponents, fractions and scaling by thousands, which cannot show every digit.
	inexact bool

	day, clock, seconds, elapsed bool // which parts of a date it shows
}

// formatItem is either a digit's placeholder (0, # or ?) or literal text.
type formatItem struct {
	placeholder byte
	literal     string
}

var (
	formatToken = regexp.MustCompile(`(?is)"[^"]*"?|[\\_*].|\[[^\]]*\]?|general|g/通用格式|am/pm|a/p|s\.0+|e[+-]|.`)
	elapsedUnit = regexp.MustCompile(`^\[(h+|m+|s+)\]$`)
	comparison  = regexp.MustCompile(`^\[([<>=]{1,2})(-?[\d.]+)\]$`)
)

// parseNumberFormat returns nil for a code that leaves numbers as they are.
func parseNumberFormat(code string) *numberFormat {
	const longest, numberSections = 1024, 3 // Excel allows 255 characters, and a fourth section is for text
	if code == "" || code == "@" || len(code) > longest || strings.EqualFold(code, "general") {
		return nil
	}
	var format numberFormat
	var tokens []string
	for _, token := range append(formatToken.FindAllString(code, -1), ";") {
		if token != ";" {
			tokens = append(tokens, token)
		} else if len(format) < numberSections && (len(format) == 0 || len(tokens) == 0 || tokens[len(tokens)-1] != "@") {
			format, tokens = append(format, parseSection(tokens)), nil
		}
	}
	format[0].codeBytes = len(code)
	return &format
}

func parseSection(tokens []string) section {
	var s section
	items, digits := &s.whole, false
	for i, token := range tokens {
		switch lower := strings.ToLower(token); {
		case token == "0" || token == "#" || token == "?":
			*items, digits = append(*items, formatItem{placeholder: token[0]}), true
		case lower == "general" || lower == "g/通用格式" || token == "@":
			*items, digits = append(*items, formatItem{placeholder: '0'}), true
		case token == "." && items == &s.whole:
			items = &s.fraction
		case token == "," && digits:
			between := i+1 < len(tokens) && slices.Contains([]string{"0", "#", "?"}, tokens[i+1])
			s.grouped, s.inexact = s.grouped || between, s.inexact || !between
		case lower == "e+" || lower == "e-" || token == "/" && digits:
			s.inexact = true
		case token[0] == '[':
			*items = append(*items, formatItem{literal: s.readBracket(token)})
		case token[0] == '_' || token[0] == '*': // padding
		case token[0] == '"':
			*items = append(*items, formatItem{literal: strings.Trim(token, `"`)})
		case token[0] == '\\':
			*items = append(*items, formatItem{literal: token[1:]})
		default:
			if token == "%" {
				s.percents++
			}
			*items = append(*items, formatItem{literal: token})
		}
	}
	if !digits {
		s.readDateParts(tokens)
	}
	return s
}

// readBracket takes in a condition, and returns the sign of a currency such as [$€-407]. Colours and locales show nothing.
func (s *section) readBracket(token string) (literal string) {
	if currency, ok := strings.CutPrefix(strings.TrimSuffix(token, "]"), "[$"); ok {
		literal, _, _ = strings.Cut(currency, "-")
	} else if m := comparison.FindStringSubmatch(token); m != nil {
		bound, _ := strconv.ParseFloat(m[2], 64) // an invalid bound gives 0
		s.condition = func(n float64) bool {
			return n < bound && strings.Contains(m[1], "<") || n == bound && strings.Contains(m[1], "=") || n > bound && strings.Contains(m[1], ">")
		}
	}
	return literal
}

func (s *section) readDateParts(tokens []string) {
	monthOrMinute := false
	for _, token := range tokens {
		switch lower := strings.ToLower(token); {
		case len(lower) == 1 && strings.ContainsAny(lower, "ydeba"): // the last three are eras and weekdays in Asia
			s.day = true
		case lower == "m":
			monthOrMinute = true
		case lower == "h":
			s.clock = true
		case lower[0] == 's':
			s.clock, s.seconds = true, true
		case elapsedUnit.MatchString(lower):
			s.clock, s.elapsed = true, true
		}
	}
	s.day = s.day || monthOrMinute && !s.clock
}

func (s *section) isDate() bool { return s.day || s.clock }

func (s *section) isAmount() bool {
	return s.grouped || s.percents > 0 || s.inexact || placeholders(s.fraction) > 0
}

func placeholders(items []formatItem) (n int) {
	for _, item := range items {
		if item.placeholder != 0 {
			n++
		}
	}
	return n
}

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
