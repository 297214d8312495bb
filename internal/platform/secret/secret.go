// Package secret resolves ${secret:NAME}. Only the reference is ever stored; the value is read from the environment
// of the process that uses it.
package secret

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/platform/fault"
)

const envPrefix = "SLUICE_SECRET_"

// minRedacted is the length from which a value is hidden even inside a word. Hiding a shorter one there would garble ordinary text.
const minRedacted = 6

var reference = regexp.MustCompile(`^\$\{secret:([A-Za-z_][A-Za-z0-9_]{0,63})\}$`)

var errNotAReference = fault.Invalid.New("secrets are never stored: write ${secret:NAME}, and set %sNAME where Sluice runs", envPrefix)

// Ref is a reference to a secret, written ${secret:NAME}. The empty Ref refers to none.
type Ref string

// Named returns the reference to the secret of that name.
func Named(name string) (Ref, error) {
	ref := "${secret:" + name + "}"
	if !reference.MatchString(ref) {
		return "", errors.New("give the secret's name (letters, digits and _), not its value: NAME reads " + envPrefix + "NAME")
	}
	return Ref(ref), nil
}

// UnmarshalText refuses anything but a reference, without repeating what may be the secret itself.
func (r *Ref) UnmarshalText(text []byte) error {
	if len(text) > 0 && !reference.Match(text) {
		return errNotAReference
	}
	*r = Ref(text)
	return nil
}

// Variable is the environment variable that holds the secret.
func (r Ref) Variable() string { return reference.ReplaceAllString(string(r), envPrefix+"${1}") }

// Store holds the secrets of this process, by variable.
type Store map[string]string

// FromEnv picks the secrets out of an environment.
func FromEnv(env map[string]string) Store {
	store := Store{}
	for name, value := range env {
		if strings.HasPrefix(name, envPrefix) {
			store[name] = strings.TrimSpace(value)
		}
	}
	return store
}

// Value returns the secret that ref refers to, and "" for the empty Ref.
func (s Store) Value(ref Ref) (string, error) {
	if ref == "" {
		return "", nil
	}
	if !reference.MatchString(string(ref)) {
		return "", errNotAReference
	}
	value := s[ref.Variable()]
	if value == "" {
		return "", fault.Invalid.New("%s is not set: set it for every process that runs tasks", ref.Variable())
	}
	return value, nil
}

// Redactor returns a function that hides every secret in a text, also as errors quote it and URLs escape it.
func (s Store) Redactor() func(string) string {
	var values, pairs []string
	hide := func(value string) {
		if len(value) >= minRedacted {
			values = append(values, spellings(value)...)
		}
	}
	for _, value := range s {
		hide(value)
		if _, token, _ := strings.Cut(value, ":"); !strings.HasPrefix(token, "//") { // a server may quote only the token of USER:TOKEN
			hide(token)
		}
	}
	// Longest first, so that a secret that begins with another is hidden whole.
	slices.SortFunc(values, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, value := range values {
		pairs = append(pairs, value, "[secret]")
	}
	long, short := strings.NewReplacer(pairs...), s.shortSecrets()
	if short == nil {
		return long.Replace
	}
	return func(text string) string { return short.ReplaceAllLiteralString(long.Replace(text), "[secret]") }
}

var startsWord, endsWord = regexp.MustCompile(`^\w`), regexp.MustCompile(`\w$`)

// shortSecrets matches the secrets below minRedacted where they are not part of a longer word, or is nil if there are none.
// It leaves out what callers derive from secrets, such as a URL's path.
func (s Store) shortSecrets() *regexp.Regexp {
	var patterns []string
	for name, value := range s {
		if value == "" || len(value) >= minRedacted || !strings.HasPrefix(name, envPrefix) {
			continue
		}
		for _, form := range spellings(value) {
			pattern := regexp.QuoteMeta(strings.ToValidUTF8(form, "\uFFFD"))
			if startsWord.MatchString(form) {
				pattern = `\b` + pattern
			}
			if endsWord.MatchString(form) {
				pattern += `\b`
			}
			patterns = append(patterns, pattern)
		}
	}
	if patterns == nil {
		return nil
	}
	short := regexp.MustCompile(strings.Join(patterns, "|"))
	short.Longest()
	return short
}

// spellings returns the forms in which a value may appear: as it is, as errors quote it, and as URLs escape it.
func spellings(value string) []string {
	quoted := strconv.Quote(value)
	return []string{value, quoted[1 : len(quoted)-1], url.QueryEscape(value), url.User(value).String(), EscapeInURL(value)}
}
