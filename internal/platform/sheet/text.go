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
