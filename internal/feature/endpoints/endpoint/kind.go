package endpoint

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/statement"
	"github.com/sluice/sluice/internal/platform/secret"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/models"
)

// kindName is the name of the resource kind Endpoint.
const kindName = "Endpoint"

// DocumentPath is the path of the OpenAPI document, under Prefix.
const DocumentPath = "/openapi.json"

const (
	defaultTimeout, maxTimeout   = 5 * time.Second, 10 * time.Minute
	defaultPageSize, maxPageSize = 1000, 100_000
	maxPathBytes, maxParams      = 200, 100
)

// Spec is the spec of an Endpoint.
type Spec struct {
	Path   string `json:"path"`
	Method string `json:"method,omitempty"`
	// Connection is left out for Sluice's own database.
	Connection string          `json:"connection,omitempty"`
	SQL        string          `json:"sql"`
	Params     []Param         `json:"params,omitempty"`
	Timeout    timing.Duration `json:"timeout,omitempty"`
	PageSize   *int            `json:"pageSize,omitempty"`
	Online     *bool           `json:"online,omitempty"`
}

func (s *Spec) online() bool           { return s.Online == nil || *s.Online }
func (s *Spec) timeout() time.Duration { return cmp.Or(s.Timeout.Value(), defaultTimeout) }
func (s *Spec) pageSize() int          { return *cmp.Or(s.PageSize, new(defaultPageSize)) }

func (s *Spec) param(name string) *Param {
	if i := slices.IndexFunc(s.Params, func(p Param) bool { return p.Name == name }); i >= 0 {
		return &s.Params[i]
	}
	return nil
}

// Kind returns the resource kind Endpoint.
func Kind() resource.AnyKind {
	return resource.Kind[Spec]{
		Name: kindName, Writer: access.Admin, Check: check, Verify: verify,
		Trace: func(_ *models.Resource, spec *Spec) resource.Trace {
			return resource.Trace{SQL: []resource.SQL{{Connection: spec.Connection, Text: spec.SQL}}}
		},
	}
}

var (
	pathPattern = regexp.MustCompile(`^(/([\pL\pN_~-][\pL\pN_.~-]*|\{[\pL\pN_]+\}))+$`)
	wildcard    = regexp.MustCompile(`\{([\pL\pN_]+)\}`)
	// queryPattern matches SQL whose first word, after any comments, begins a query.
	queryPattern = regexp.MustCompile(`(?is)^(\s|\(|--[^\n]*\n|#[^\n]*\n|/\*.*?\*/)*(select|with|values|table)\b`)
)

func check(spec *Spec, c *resource.Checker) {
	spec.Path, spec.Method = "/"+strings.Trim(spec.Path, "/"), strings.ToUpper(cmp.Or(spec.Method, http.MethodGet))
	switch {
	case !pathPattern.MatchString(spec.Path) || len(spec.Path) > maxPathBytes:
		c.Problem("path", "it needs one such as /jobs or /jobs/{id}: up to %d bytes of letters, digits, '-', '_' and '.'", maxPathBytes)
	case spec.Path == DocumentPath:
		c.Problem("path", "the OpenAPI document is served there")
	case spec.Method != http.MethodGet && spec.Method != http.MethodPost:
		c.Problem("method", "it must be GET or POST")
	case spec.timeout() > maxTimeout:
		c.Problem("timeout", "it may be at most %s", maxTimeout)
	case spec.pageSize() < 1 || spec.pageSize() > maxPageSize:
		c.Problem("pageSize", "it must be from 1 to %d", maxPageSize)
	}
	if spec.Connection != "" {
		c.Refers("connection", connection.KindName, spec.Connection)
	}
	if _, err := connection.Parser(spec.names).Check(spec.Connection); secret.Text(spec.SQL).Refers() {
		c.Problem("sql", "%s", connection.ErrSecretInSQL)
	} else if err != nil {
		c.Problem("sql", "%s", err)
	}
	spec.checkParams(c)
}

func (s *Spec) statement(dialect statement.Dialect) (statement.Statement, error) {
	parsed, err := dialect.Parse(s.SQL)
	switch {
	case err != nil:
		return parsed, err
	case !queryPattern.MatchString(s.SQL) || parsed.Commits:
		return parsed, errors.New("it must be a query: an endpoint only reads")
	case parsed.Into:
		return parsed, errors.New("its INTO would write: an endpoint only reads")
	}
	for _, name := range parsed.Names {
		if s.param(name) == nil {
			return parsed, errors.New("it uses " + name + ", which params lacks")
		}
	}
	return parsed, nil
}

func (s *Spec) names(dialect statement.Dialect) ([]string, error) {
	parsed, err := s.statement(dialect)
	return parsed.Names, err
}

func verify(ctx context.Context, tx bun.IDB, r *models.Resource, spec *Spec, c *resource.Checker) error {
	used, err := connection.Parser(spec.names).Verify(ctx, tx, spec.Connection, c, "connection", "sql")
	if err != nil {
		return err
	}
	for _, p := range spec.Params {
		if !slices.Contains(used, p.Name) {
			c.Warn("the SQL does not use the parameter %s", p.Name)
		}
	}
	var others []string
	err = tx.NewRaw(`
		select name from sluice.resource where kind = ? and id <> ? and delete_datetime is null and spec ->> 'method' = ?
			and regexp_replace(spec ->> 'path', '\{[^}]*\}', '*', 'g') = ?`,
		kindName, r.ID, spec.Method, wildcard.ReplaceAllString(spec.Path, "*")).Scan(ctx, &others)
	if len(others) > 0 {
		c.Problem("path", "endpoint/%s has that method and path", others[0])
	}
	return err
}
