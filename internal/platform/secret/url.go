package secret

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// Digits, so that it passes for a port too.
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

// tokens are those of a Spark Connect URL, which has its parameters in its path: sc://host/;token=….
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

// EscapeInURL is right for any part of a URL.
func EscapeInURL(value string) string { return strings.ReplaceAll(url.QueryEscape(value), "+", "%20") }
