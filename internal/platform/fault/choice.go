package fault

import (
	"fmt"
	"slices"
	"strings"
)

// ParseChoice reads a word that must be one of the choices, in any letter case. Any other word gives a *ChoiceError.
func ParseChoice[T ~string](into *T, text []byte, choices ...T) error {
	if *into = T(strings.ToLower(string(text))); slices.Contains(choices, *into) {
		return nil
	}
	refused := &ChoiceError{Given: string(text)}
	for _, choice := range choices {
		refused.Choices = append(refused.Choices, string(choice))
	}
	return refused
}

// ChoiceError is the error of a word that is none of the choices. It lists them, for people and for the JSON Schema.
type ChoiceError struct {
	Given   string
	Choices []string
}

func (e *ChoiceError) Error() string {
	return fmt.Sprintf("%q is not one of %s", e.Given, strings.Join(e.Choices, ", "))
}

// ListChoices lists words as alternatives: "a, b or c".
func ListChoices[T ~string](words []T) string {
	var list strings.Builder
	for i, word := range words {
		if i > 0 && i == len(words)-1 {
			list.WriteString(" or ")
		} else if i > 0 {
			list.WriteString(", ")
		}
		list.WriteString(string(word))
	}
	return list.String()
}
