package mysql

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/core/connection"
)

const charsetSeparator = " character set "

// columnType is a parsed MySQL column type.
type columnType struct {
	name string
	// length is 0 where none is given.
	length, scale int
	unsigned      bool
	labels        []string
	charset       string
}

var (
	nativeParts = regexp.MustCompile(`(?s)^(\w+)(?:\((\d+)(?:,(\d+))?\)|\(('.*')\))?(.*?)(?:` + charsetSeparator + `(\w+))?$`)
	label       = regexp.MustCompile(`(?s)'((?:[^']|'')*)'`)
	unescape    = strings.NewReplacer(`''`, `'`, `\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00")
)

func parseColumnType(text string) columnType {
	parts := nativeParts.FindStringSubmatch(text)
	if parts == nil {
		return columnType{name: text}
	}
	n := columnType{name: parts[1], unsigned: strings.Contains(parts[5], "unsigned"), charset: parts[6]}
	n.length, _ = strconv.Atoi(parts[2]) // digits, or none
	n.scale, _ = strconv.Atoi(parts[3])
	for _, found := range label.FindAllStringSubmatch(parts[4], -1) {
		n.labels = append(n.labels, unescape.Replace(found[1]))
	}
	return n
}

func (n columnType) is(names ...string) bool { return slices.Contains(names, n.name) }

var integerBits = map[string]int{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}

var plainTypes = map[string]string{
	"float": "real", "double": "double precision", "year": "smallint", "date": "date", "time": "interval", "json": "jsonb",
	"uuid": "uuid", "inet4": "inet", "inet6": "inet",
}

func (n columnType) binary() bool {
	return n.is("binary", "varbinary") || strings.HasSuffix(n.name, "blob")
}

// postgres returns the PostgreSQL type that holds all values of this type, or why there is none.
func (n columnType) postgres() (name, unfit string) {
	bits := integerBits[n.name]
	if n.unsigned && bits > 0 {
		bits++
	}
	switch {
	case bits > 64:
		return "numeric(20,0)", ""
	case bits > 32:
		return "bigint", ""
	case bits > 16:
		return "integer", ""
	case bits > 0:
		return "smallint", ""
	case plainTypes[n.name] != "":
		return plainTypes[n.name], ""
	case n.is("decimal") && n.length > 0:
		return fmt.Sprintf("numeric(%d,%d)", n.length, n.scale), ""
	case n.is("decimal"):
		return "numeric", ""
	case n.is("bit") && n.length > 0:
		return fmt.Sprintf("bit(%d)", n.length), ""
	case n.is("bit"):
		return "bit varying", ""
	case n.is("datetime"):
		return fmt.Sprintf("timestamp(%d) without time zone", n.length), ""
	case n.is("timestamp"):
		return fmt.Sprintf("timestamp(%d) with time zone", n.length), ""
	case n.binary():
		return "bytea", ""
	case n.is("char", "varchar") && n.length > 0:
		return fmt.Sprintf("character varying(%d)", n.length), ""
	case n.is("char", "varchar", "enum", "set") || strings.HasSuffix(n.name, "text"):
		return "text", ""
	}
	return "", "PostgreSQL has no type like " + n.name + ", though a query can select it as text"
}

// spelling returns a function that converts a value, as a query gives it, to PostgreSQL's text. The result is the same for a
// query and for the binlog, although the two pad values with zeros differently.
func (n columnType) spelling() func(value []byte) []byte {
	switch {
	case n.binary():
		return func(value []byte) []byte { return hex.AppendEncode([]byte(`\x`), value) }
	case n.is("bit"):
		return n.bits
	case n.is("date", "datetime", "timestamp", "time"):
		return spellTime
	case integerBits[n.name] > 0 || n.is("decimal", "year"):
		return connection.WithoutZerofill
	}
	return func(value []byte) []byte { return value }
}

func (n columnType) bits(value []byte) (text []byte) {
	for _, b := range value {
		text = fmt.Appendf(text, "%08b", b)
	}
	if n.length > 0 {
		return text[max(0, len(text)-n.length):]
	}
	return text
}

// spellTime gives a zero date, which is before all others, as -infinity.
func spellTime(value []byte) []byte {
	if bytes.IndexByte(value, '.') >= 0 {
		value = bytes.TrimSuffix(bytes.TrimRight(value, "0"), []byte("."))
	}
	if string(value) == "0000-00-00" || string(value) == "0000-00-00 00:00:00" {
		return []byte("-infinity")
	}
	return value
}

// parameter is the reverse of spelling, as an expression and its value. It is "" for a type whose order is not that of its text.
func (n columnType) parameter(text string) (expression, value string) {
	switch {
	case n.binary():
		return "unhex(?)", text[len(`\x`):]
	case integerBits[n.name] > 0 && n.unsigned:
		return "cast(? as unsigned)", text
	case integerBits[n.name] > 0:
		return "cast(? as signed)", text
	case n.is("decimal"):
		return fmt.Sprintf("cast(? as decimal(%d,%d))", n.length, n.scale), text
	case n.is("char", "varchar", "uuid"), n.is("date", "datetime", "timestamp") && text != "-infinity":
		return "?", text
	}
	return "", ""
}
