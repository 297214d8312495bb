package secret

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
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

// With returns the text with a placeholder for each secret, for checking its form.
func (t Text) With(placeholder string) string {
	return embedded.ReplaceAllLiteralString(string(t), placeholder)
}

// Expand returns the text with the values of its secrets. escape, if set, is applied to each value, unless the text is one whole
// reference.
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

// urlPlaceholder replaces secrets while a URL is checked. It has only digits, so that it is valid as a port too.
const urlPlaceholder = "00000"

// CheckURL refuses a URL that has none of the schemes, or that holds a password or a token of its own. It never repeats the URL.
func (t Text) CheckURL(schemes ...string) error {
	if t.Whole() {
		return nil
	}
	parsed, err := url.Parse(t.With(urlPlaceholder))
	if err != nil || !slices.Contains(schemes, parsed.Scheme) || parsed.Opaque != "" {
		return fmt.Errorf("expected ${secret:NAME}, or a URL that starts with %s://", strings.Join(schemes, ":// or "))
	}
	password, _ := parsed.User.Password()
	for _, given := range slices.Concat(parsed.Query()["password"], tokens(parsed), []string{password}) {
		if given != "" && given != urlPlaceholder {
			return errors.New("secrets are never stored: write ${secret:NAME} in place of the password or token, or of the whole URL, " +
				"and set " + envPrefix + "NAME where Sluice runs")
		}
	}
	return nil
}

// tokens returns the tokens in a Spark Connect URL, which has its parameters in its path: sc://host/;token=….
func tokens(address *url.URL) (all []string) {
	if address.Scheme != "sc" {
		return nil
	}
	// A parameter that is misplaced or in the wrong case would be stored all the same.
	for parameter := range strings.FieldsFuncSeq(address.String(), func(r rune) bool { return strings.ContainsRune(";?&#/", r) }) {
		if name, value, _ := strings.Cut(parameter, "="); strings.EqualFold(name, "token") || strings.EqualFold(name, "authorization") {
			all = append(all, value)
		}
	}
	return all
}

// ExpandURL is Expand for a URL.
func (s Store) ExpandURL(t Text) (string, error) { return s.Expand(t, EscapeInURL) }

// EscapeInURL escapes a value so that it is valid in any part of a URL.
func EscapeInURL(value string) string { return strings.ReplaceAll(url.QueryEscape(value), "+", "%20") }
