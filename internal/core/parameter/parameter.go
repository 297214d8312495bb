// Package parameter has the kind Parameter, and gives a run the values of the parameters that it names.
//
// A run copies the definitions when it starts. Its task runs their queries, so that no scheduler waits for another server. The results are
// checkpointed, so that every attempt has the same values.
package parameter

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/placeholder"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/statement"
	"github.com/sluice/sluice/internal/platform/secret"
	"github.com/sluice/sluice/models"
)

// Spec is the spec of a Parameter: a value, or the query that reads one.
type Spec struct {
	// Type defaults to the type of the value as it is written, or of the query's column.
	Type  placeholder.Type `json:"type,omitempty"`
	Value json.RawMessage  `json:"value,omitempty"`
	// Connection is left out for Sluice's own database.
	Connection string `json:"connection,omitempty"`
	Query      string `json:"query,omitempty"`
}

// Kind is the kind Parameter.
func Kind() resource.AnyKind {
	return resource.Kind[Spec]{Name: placeholder.KindName, Writer: access.Operator, Check: check, Verify: verify, Trace: trace}
}

func trace(_ *models.Resource, spec *Spec) (t resource.Trace) {
	if spec.Query != "" {
		t.SQL = []resource.SQL{{Connection: spec.Connection, Text: spec.Query, Script: true}}
	}
	return t
}

func check(spec *Spec, c *resource.Checker) {
	switch {
	case spec.Value != nil && (spec.Query != "" || spec.Connection != ""):
		c.Problem("value", "a parameter has a value or a query, not both")
	case spec.Query != "":
		checkQuery(spec, c)
	case spec.Value == nil:
		c.Problem("value", "a parameter needs a value, or a query")
	case bytes.ContainsAny(spec.Value[:1], "{["):
		c.Problem("value", "expected a single value")
	case secret.Text(spec.Value).Refers() || placeholder.In(string(spec.Value)):
		c.Problem("value", "it is used as it stands, and recorded with each run: it cannot hold a secret or another parameter")
	default:
		value, err := spec.static()
		if err != nil {
			c.Problem("value", "%s", err)
			return
		}
		spec.Type, spec.Value = value.Type, value.JSON()
	}
}

func checkQuery(spec *Spec, c *resource.Checker) {
	c.Requires("query", access.Admin, "give the parameter a value")
	if spec.Connection != "" {
		c.Refers("connection", connection.KindName, spec.Connection)
	}
	switch _, err := connection.Parser(spec.names).Check(spec.Connection); {
	case secret.Text(spec.Query).Refers():
		c.Problem("query", "%s", connection.ErrSecretInSQL)
	case err != nil:
		c.Problem("query", "%s", err)
	case len(placeholder.Parameters(spec.Query)) > 0:
		c.Problem("query", "it may use ${run:date}, but no other parameter")
	}
}

func verify(ctx context.Context, tx bun.IDB, _ *models.Resource, spec *Spec, c *resource.Checker) (err error) {
	if spec.Query != "" {
		_, err = connection.Parser(spec.names).Verify(ctx, tx, spec.Connection, c, "connection", "query")
	}
	return err
}

func (s Spec) names(dialect statement.Dialect) ([]string, error) {
	query, err := s.statement(dialect)
	return query.Names, err
}

func (s Spec) statement(dialect statement.Dialect) (statement.Statement, error) {
	switch statements, err := dialect.Script(s.Query); {
	case err != nil:
		return statement.Statement{}, err
	case len(statements) > 1:
		return statement.Statement{}, errors.New("it holds more than one statement")
	case statements[0].Commits || statements[0].Verb == "set":
		return statement.Statement{}, errors.New("it must be a query: this could leave its read-only transaction")
	default:
		return statements[0], nil
	}
}

func (s Spec) static() (placeholder.Value, error) {
	text, written := string(s.Value), placeholder.Number
	if json.Unmarshal(s.Value, &text) == nil {
		written = placeholder.String
	} else if text == "true" || text == "false" {
		written = placeholder.Boolean
	}
	return cmp.Or(s.Type, written).Parse(text)
}
