package mysql

import (
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/rule"
)

// fromText reads text that is not of the type as NULL, and a list as a JSON array or as its items between commas.
func (s *session) fromText(t rule.Type, value string) column {
	value = "(" + value + " collate utf8mb4_bin)"
	switch t {
	case rule.Number:
		return textNumber{value}
	case rule.Boolean:
		return boolean{fmt.Sprintf("(case %s when 'true' then 1 when '1' then 1 when 'false' then 0 when '0' then 0 end)", bytesOf("lower("+value+")"))}
	case rule.Datetime:
		return s.datetimeFromText(value)
	case rule.List:
		return list{fmt.Sprintf("if(json_type(%s) = 'ARRAY', %s, %s)", validJSON(value), value, splitAtCommas(value))}
	default:
		return text{value: value}
	}
}

// matches builds a regexp test. It ends the pattern with \z, because $ also matches before a final line break.
func matches(value, pattern string) string {
	return value + " regexp " + literal(strings.TrimSuffix(pattern, "$")+`\z`)
}

func (s *session) datetimeFromText(value string) datetime {
	var (
		valid = matches(value, dataset.DatePattern)
		wall  = fmt.Sprintf("cast(regexp_substr(%s, '[-0-9]{10}([T ][0-9:]+([.][0-9]{1,6})?)?') as datetime(6))", value)
		zoned = value + " regexp ':.*[-+ZU]'"
		// The offset as a number such as -530. Z and UTC have no digits.
		offset    = fmt.Sprintf("cast(rpad(replace(coalesce(regexp_substr(%s, '[-+][0-9:]+(?= *$)'), ''), ':', ''), 5, '0') as signed)", value)
		universal = fmt.Sprintf("(%s - interval (%s div 100 * 60 + %[2]s mod 100) minute)", wall, offset)
	)
	return datetime{
		readings: []reading{{fmt.Sprintf("if(%s, null, %s)", zoned, wall), s.zone}, {fmt.Sprintf("if(%s, %s, null)", zoned, universal), time.UTC}},
		valid:    valid,
		shown:    fmt.Sprintf("if(%s, if(%s, concat(%s, 'Z'), concat(%s)), null)", valid, zoned, universal, wall),
		zone:     s.zone,
	}
}

// splitAtCommas makes a JSON array, without blank items or space around one.
func splitAtCommas(value string) string {
	tidy := fmt.Sprintf(`trim(both ',' from regexp_replace(concat(',', %s, ','), '[ \t\r\n]*,[, \t\r\n]*', ','))`, value)
	return fmt.Sprintf(`replace(concat('[', replace(json_quote(%s), ',', '","'), ']'), '[""]', '[]')`, tidy)
}

func validJSON(value string) string { return fmt.Sprintf("if(json_valid(%s), %[1]s, null)", value) }

func (s *session) fromJSON(t rule.Type, value string) column {
	unquoted := utf8Of(fmt.Sprintf("if(json_type(%s) = 'NULL', null, json_unquote(%[1]s))", value))
	return s.fromText(t, unquoted)
}

// jsonAt extracts the JSON under a path of keys. MariaDB finds a key only as it is spelled, so the key is also tried with non-ASCII escaped.
func (s *session) jsonAt(document string, keys []string) string {
	extract := func(limit rune) string {
		return fmt.Sprintf("json_extract(%s, %s)", document, literal(jsonPath(keys, limit)))
	}
	plain, escaped := extract(unicode.MaxRune), extract(unicode.MaxASCII)
	if plain == escaped || !s.isMariaDB() {
		return plain
	}
	return "coalesce(" + plain + ", " + escaped + ")"
}

// jsonPath escapes the characters past limit.
func jsonPath(keys []string, limit rune) string {
	path := []byte("$")
	for _, key := range keys {
		path = append(path, `."`...)
		for _, r := range key {
			switch {
			case r == '"', r == '\\':
				path = fmt.Appendf(path, `\%c`, r)
			case r < ' ', r > limit:
				for _, unit := range utf16.AppendRune(nil, r) {
					path = fmt.Appendf(path, `\u%04x`, unit)
				}
			default:
				path = append(path, string(r)...)
			}
		}
		path = append(path, '"')
	}
	return string(path)
}
