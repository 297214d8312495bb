package secret

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// Digits, so that it passes for a port too.
const urlStandIn = "00000"

// CheckURL refuses a URL that has none of the schemes, or that holds a password of its own. It never repeats the URL.
func (t Text) CheckURL(schemes ...string) error {
	if t.Whole() {
		return nil
	}
	parsed, err := url.Parse(t.With(urlStandIn))
	if err != nil || !slices.Contains(schemes, parsed.Scheme) || parsed.Opaque != "" {
		return fmt.Errorf("expected ${secret:NAME}, or a URL that starts with %s://", strings.Join(schemes, ":// or "))
	}
	password, _ := parsed.User.Password()
	for _, given := range append(parsed.Query()["password"], password) {
		if given != "" && given != urlStandIn {
			return errors.New("secrets are never stored: write ${secret:NAME} in place of the password or of the whole URL, " +
				"and set " + envPrefix + "NAME where Sluice runs")
		}
	}
	return nil
}

// ExpandURL is Expand for a URL.
func (s Store) ExpandURL(t Text) (string, error) { return s.Expand(t, EscapeInURL) }

// EscapeInURL is right for any part of a URL.
func EscapeInURL(value string) string { return strings.ReplaceAll(url.QueryEscape(value), "+", "%20") }
