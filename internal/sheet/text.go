package sheet

import (
	"bytes"

	"github.com/tdewolff/parse/v2/xml"
)

// content is what an element holds.
type content struct {
	text    []byte
	value   bool // it has a <v> or a <t>
	formula bool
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
			c.value, c.formula = c.value || holdsText, c.formula || string(name) == "f"
			open, err := t.tag(nil)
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

// tidied decodes and trims the text from start on.
func (c content) tidied(start int) (content, error) {
	c.text = append(c.text[:start], bytes.TrimSpace(unescape(c.text[start:]))...)
	if len(c.text)-start > MaxCellBytes {
		return c, errLongCell
	}
	return c, nil
}
