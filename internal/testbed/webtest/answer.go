package webtest

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Answer is a response that has been read.
type Answer struct {
	t      testing.TB
	Status int
	Header http.Header
	Body   string
}

// Object is a JSON object whose values are not decoded yet.
type Object map[string]json.RawMessage

// Text is a field's string, or else its JSON.
func (o Object) Text(field string) string {
	value := string(o[field])
	_ = json.Unmarshal(o[field], &value) // what is no string stays JSON
	return value
}

// Decode returns the value of a JSON text.
func Decode[T any](t testing.TB, encoded string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(encoded), &value), encoded)
	return value
}

// Text is one field of the body, as [Object.Text] gives it.
func (a Answer) Text(field string) string {
	a.t.Helper()
	return Decode[Object](a.t, a.Body).Text(field)
}

// Column is one field of each item.
func (a Answer) Column(field string) (values []string) {
	a.t.Helper()
	for _, item := range Decode[[]Object](a.t, a.Text("items")) {
		values = append(values, item.Text(field))
	}
	return values
}

// Is requires a status, and a text in the body or, of an error, in its detail.
func (a Answer) Is(status int, says string) Answer {
	a.t.Helper()
	require.Equal(a.t, status, a.Status, a.Body)
	if status >= 400 {
		assert.Contains(a.t, a.Text("detail"), says)
	} else {
		assert.Contains(a.t, a.Body, says)
	}
	return a
}
