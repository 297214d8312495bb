// Package choice reads a word that must be one of a few. Its error lists them, for people and for the JSON Schema.
package choice

import (
	"fmt"
	"slices"
	"strings"
)

// Read takes one of the choices, in any letter case.
func Read[T ~string](into *T, text []byte, choices ...T) error {
	if *into = T(strings.ToLower(string(text))); slices.Contains(choices, *into) {
		return nil
	}
	refused := &Error{Given: string(text)}
	for _, choice := range choices {
		refused.Choices = append(refused.Choices, string(choice))
	}
	return refused
}

// Error is that of a word which is none of them.
type Error struct {
	Given   string
	Choices []string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%q is not one of %s", e.Given, strings.Join(e.Choices, ", "))
}
