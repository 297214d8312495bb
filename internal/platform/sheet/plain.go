package sheet

import "bytes"

// plainCell is a fast path for a cell written as nearly all are: <c r="A1" t="str"><v>text</v></c>. Lexing that takes three times
// as long. For any other cell it reads nothing and reports false, so that the lexer reads it.
func (t *tokens) plainCell(attribute func(name, value []byte)) (raw []byte, ok bool) {
	all := t.buffer[min(t.input.Offset(), t.window):t.window]
	rest, ok := bytes.CutPrefix(all, []byte("<c"))
	if !ok {
		return nil, false
	}
	var attributes [4][2][]byte
	count := 0
	for ; len(rest) > 0 && rest[0] == ' ' && count < len(attributes); count++ {
		equals := 1
		for equals < len(rest) && (rest[equals] >= 'a' && rest[equals] <= 'z' || rest[equals] == ':') {
			equals++
		}
		value, quoted := bytes.CutPrefix(rest[equals:], []byte(`="`))
		end := bytes.IndexByte(value, '"')
		if !quoted || end < 0 || equals == 1 {
			return nil, false
		}
		attributes[count], rest = [2][]byte{localName(rest[1:equals]), value[:end]}, value[end+1:]
	}
	if rest, ok = bytes.CutPrefix(rest, []byte("><v>")); !ok {
		rest, ok = bytes.CutPrefix(rest, []byte(`><v xml:space="preserve">`))
	}
	end := max(bytes.IndexByte(rest, '<'), 0)
	after, closed := bytes.CutPrefix(rest[end:], []byte("</v></c>"))
	if !ok || !closed {
		return nil, false
	}
	for _, each := range attributes[:count] {
		attribute(each[0], each[1])
	}
	t.input.Move(len(all) - len(after))
	t.input.Skip()
	return rest[:end], true
}
