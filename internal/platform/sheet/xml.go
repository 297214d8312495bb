package sheet

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/xml"
)

const (
	windowBytes = 64 << 10
	// Escapes make a cell longer in the file than it is.
	maxTokenBytes = 8 * MaxCellBytes
)

var errCutOff = errors.New("it is cut off")

// tokens runs the XML lexer, which needs all its input at once, over a stream. It gives the lexer one window at a time. A window
// ends before a '<', so only a comment or a CDATA section can span two.
type tokens struct {
	source io.Reader
	buffer []byte
	window int // the length of the part of buffer that the lexer has
	eof    bool
	// skips, if set, picks windows that need not be lexed.
	skips func(window []byte) bool

	input *parse.Input
	*xml.Lexer
}

func newTokens(source io.Reader) *tokens {
	input := parse.NewInputBytes(nil)
	return &tokens{source: source, input: input, Lexer: xml.NewLexer(input)}
}

// next returns the kind of the next token, whose bytes are valid until the next call. At the end it returns io.EOF.
func (t *tokens) next() (xml.TokenType, error) {
	for {
		kind, raw := t.Next()
		unfinished := kind == xml.CDATAToken && !bytes.HasSuffix(raw, []byte("]]>")) ||
			kind == xml.CommentToken && !bytes.HasSuffix(raw, []byte("-->")) ||
			kind == xml.EndTagToken && raw[len(raw)-1] != '>'
		switch {
		case kind != xml.ErrorToken && !unfinished:
			return kind, nil
		case t.eof && unfinished:
			return kind, errCutOff
		case t.eof:
			return kind, io.EOF
		}
		if err := t.slide(t.window - len(raw)); err != nil {
			return kind, err
		}
	}
}

// slide drops the bytes that have been lexed, and reads on until the window holds more than the rest.
func (t *tokens) slide(lexed int) error {
	t.input.Restore() // the lexer had put a NUL after its window
	t.buffer = t.buffer[:copy(t.buffer, t.buffer[lexed:])]
	for again := t.window - lexed; ; {
		if len(t.buffer) > maxTokenBytes {
			return errLongCell
		}
		if err := t.read(); err != nil {
			return err
		}
		if t.window = bytes.LastIndexByte(t.buffer, '<'); t.eof {
			t.window = len(t.buffer)
		}
		if t.eof || t.window > again && (t.skips == nil || !t.skips(t.buffer[:t.window])) {
			break
		}
		if t.window > again {
			t.buffer, again = t.buffer[:copy(t.buffer, t.buffer[t.window:])], 0
		}
	}
	t.input = parse.NewInputBytes(t.buffer[:t.window])
	t.Lexer = xml.NewLexer(t.input)
	return nil
}

func (t *tokens) read() error {
	have := len(t.buffer)
	t.buffer = slices.Grow(t.buffer, max(windowBytes, have))
	fresh, n := t.buffer[have:cap(t.buffer)], 0
	for n < len(fresh) && !t.eof {
		more, err := t.source.Read(fresh[n:]) // not io.ReadFull, which makes a short stream look like a cut one
		if n, t.eof = n+more, errors.Is(err, io.EOF); err != nil && !t.eof {
			return err
		}
	}
	t.buffer = t.buffer[:have+len(dropNULs(fresh[:n]))] // the lexer takes a NUL for the end
	return nil
}

func dropNULs(text []byte) []byte {
	if bytes.IndexByte(text, 0) < 0 {
		return text
	}
	return slices.DeleteFunc(text, func(b byte) bool { return b == 0 })
}

// name is that of the current tag or attribute, less its namespace prefix.
func (t *tokens) name() []byte { return localName(t.Text()) }

func localName(name []byte) []byte {
	if len(name) > 2 {
		name = name[bytes.IndexByte(name, ':')+1:]
	}
	return name
}

// tag reads the rest of a start tag, and reports whether it has content.
func (t *tokens) tag(attribute func(name, value []byte)) (open bool, err error) {
	for {
		kind, err := t.inside()
		if err != nil || kind != xml.AttributeToken {
			return kind == xml.StartTagCloseToken, err
		}
		if value := t.AttrVal(); attribute != nil && len(value) >= 2 {
			attribute(t.name(), value[1:len(value)-1])
		}
	}
}

// inside is like next, but returns errCutOff at the end of the input.
func (t *tokens) inside() (xml.TokenType, error) {
	kind, err := t.next()
	if err == io.EOF { //nolint:errorlint // next returns it bare, and this runs for every token
		err = errCutOff
	}
	return kind, err
}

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

// content is what an element holds.
type content struct {
	text    []byte
	value   bool // it has a <v> or a <t>
	formula bool
	array   area // the cells that the formula fills, if they are more than its own
}

// content appends to text the text of a cell or a shared string whose start tag has been read: that of its <v> or its
// runs of <t>, less the phonetic guides.
func (t *tokens) content(text []byte) (content, error) {
	c, start := content{text: text}, len(text)
	for depth, collecting, guide := 1, false, false; depth > 0; {
		kind, err := t.inside()
		if err != nil {
			return c, err
		}
		switch kind { //nolint:exhaustive // the other tokens hold no text
		case xml.StartTagToken:
			name := t.name()
			holdsText := len(name) == 1 && (name[0] == 'v' || name[0] == 't') && !guide
			isGuide := string(name) == "rPh"
			c.value = c.value || holdsText
			var open bool
			if string(name) == "f" {
				c.formula = true
				c.array, open, err = t.formula()
			} else {
				open, err = t.tag(nil)
			}
			if err != nil {
				return c, err
			}
			if open {
				depth, collecting, guide = depth+1, holdsText, guide || isGuide
			}
		case xml.EndTagToken:
			depth, collecting, guide = depth-1, false, guide && string(t.name()) != "rPh"
		case xml.TextToken, xml.CDATAToken:
			if collecting {
				c.text = appendText(c.text, t.Text(), kind == xml.TextToken)
			}
		}
		if len(c.text)-start > maxTokenBytes {
			return c, errLongCell
		}
	}
	return c.tidied(start)
}

// formula reads the rest of a formula's start tag. A shared formula has a range too, but each of its cells says so.
func (t *tokens) formula() (array area, open bool, err error) {
	var isArray, isRange bool
	open, err = t.tag(func(name, value []byte) {
		switch string(name) {
		case "t":
			isArray = string(value) != "shared"
		case "ref":
			array, isRange = parseArea(value)
		}
	})
	if !isArray || !isRange {
		array = area{}
	}
	return array, open, err
}

// tidied decodes and trims the text from start on.
func (c content) tidied(start int) (content, error) {
	c.text = append(c.text[:start], bytes.TrimSpace(unescape(c.text[start:]))...)
	if len(c.text)-start > MaxCellBytes {
		return c, errLongCell
	}
	return c, nil
}
