package pipeline

import (
	"bytes"
	"slices"
	"strings"
)

// The characters that COPY's text format writes with a backslash, and the letters that it has for them.
const escaped, escapes = "\\\t\n\r\b\f\v", `\tnrbfv`

// AppendField adds a value to a line of COPY's text format. The caller puts tabs between them, and a newline at the end.
func AppendField(line, value []byte) []byte {
	if value == nil {
		return append(line, `\N`...)
	}
	for {
		i := slices.IndexFunc(value, func(c byte) bool { return c == '\\' || c == '\t' || c == '\n' || c == '\r' })
		if i < 0 {
			return append(line, value...)
		}
		line, value = append(append(line, value[:i]...), '\\', escapes[strings.IndexByte(escaped, value[i])]), value[i+1:]
	}
}

// fieldsOf is the reverse of AppendField, for a whole line. The values share its memory.
func fieldsOf(line []byte) [][]byte {
	values := bytes.Split(bytes.TrimSuffix(line, []byte("\n")), []byte("\t"))
	for i, value := range values {
		if string(value) == `\N` {
			values[i] = nil
		} else if bytes.IndexByte(value, '\\') >= 0 {
			values[i] = unescaped(value)
		}
	}
	return values
}

func unescaped(field []byte) []byte {
	value := make([]byte, 0, len(field))
	for i := 0; i < len(field); i++ {
		c := field[i]
		if c == '\\' && i+1 < len(field) {
			i++
			if c = field[i]; strings.IndexByte(escapes, c) >= 0 {
				c = escaped[strings.IndexByte(escapes, c)]
			}
		}
		value = append(value, c)
	}
	return value
}
