package resource

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"regexp"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

const byteOrderMark = "\ufeff"

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// asYAML returns a file as the YAML library can read it, line for line. What is malformed is left for it to refuse.
func asYAML(content []byte) []byte {
	content = bytes.TrimPrefix(fromUTF16(content), []byte(byteOrderMark))
	content = bytes.ReplaceAll(content, []byte("\n"+byteOrderMark), []byte("\n")) // of files that were joined
	if !utf8.Valid(content) || !json.Valid(content) {
		return content
	}
	// The library refuses some of JSON's strings: \/, surrogate pairs, raw control characters. Go's escapes are YAML's.
	return jsonString.ReplaceAllFunc(content, func(quoted []byte) []byte {
		var text string
		_ = json.Unmarshal(quoted, &text) // the whole was valid
		return strconv.AppendQuote(nil, text)
	})
}

// fromUTF16 converts what Windows PowerShell writes by default.
func fromUTF16(content []byte) []byte {
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		if len(content) > 0 && len(content)%2 == 0 && order.Uint16(content) == '\ufeff' {
			units := make([]uint16, len(content)/2)
			for i := range units {
				units[i] = order.Uint16(content[2*i:])
			}
			return []byte(string(utf16.Decode(units)))
		}
	}
	return content
}
