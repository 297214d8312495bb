package secret

import (
	"errors"
	"regexp"
	"strings"
)

var embedded = regexp.MustCompile(`\$\{secret:[A-Za-z_][A-Za-z0-9_]{0,63}\}`)

// Text is text that may refer to secrets anywhere in it, such as "Bearer ${secret:TOKEN}".
type Text string

// UnmarshalText refuses a reference that is misspelled, which would otherwise be sent as it is.
func (t *Text) UnmarshalText(text []byte) error {
	if strings.Contains(strings.ToLower(Text(text).With("")), "{secret") {
		return errors.New("a secret is written ${secret:NAME}, with letters, digits and _ in its name")
	}
	*t = Text(text)
	return nil
}

// Whole reports whether the text is one reference, and nothing else.
func (t Text) Whole() bool { return reference.MatchString(string(t)) }

// Refers reports whether the text refers to a secret.
func (t Text) Refers() bool { return embedded.MatchString(string(t)) }

// With returns the text with a stand-in for each secret, for checking its form.
func (t Text) With(standIn string) string {
	return embedded.ReplaceAllLiteralString(string(t), standIn)
}

// Expand returns the text with its secrets in it. escape, if set, is applied to each that is only a part of it.
func (s Store) Expand(t Text, escape func(string) string) (string, error) {
	var failure error
	expanded := embedded.ReplaceAllStringFunc(string(t), func(ref string) string {
		value, err := s.Value(Ref(ref))
		failure = errors.Join(failure, err)
		if escape != nil && !t.Whole() {
			return escape(value)
		}
		return value
	})
	return expanded, failure
}
