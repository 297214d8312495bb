package sheet

import (
	"fmt"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Encoding is the name of a text encoding, as browsers know it. The empty name is UTF-8.
type Encoding string

// UnmarshalText refuses a name that is not known.
func (e *Encoding) UnmarshalText(text []byte) error {
	*e = Encoding(text)
	_, err := e.load()
	return err
}

// Check refuses a name that is not known.
func (e *Encoding) Check() error { return e.UnmarshalText([]byte(*e)) }

func (e *Encoding) load() (encoding.Encoding, error) {
	if *e == "" {
		return encoding.Nop, nil
	}
	found, err := htmlindex.Get(string(*e))
	if err != nil {
		return nil, fmt.Errorf("%q is not an encoding: name one such as gbk, gb18030, big5, utf-16le or windows-1252", string(*e))
	}
	if found == unicode.UTF8 { // whose decoder would replace what is wrong, and so hide it
		return encoding.Nop, nil
	}
	return found, nil
}

// decode turns bytes into UTF-8. lossy says that U+FFFD in the result can only stand for bytes that did not decode.
func (e *Encoding) decode(source io.Reader) (text io.Reader, lossy bool, err error) {
	found, err := e.load()
	if err != nil {
		return nil, false, err
	}
	_, unwritable := found.NewEncoder().String("\ufffd")
	return transform.NewReader(source, transform.Chain(unicode.BOMOverride(found.NewDecoder()), encoding.UTF8Validator)), unwritable != nil, nil
}
