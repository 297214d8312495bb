package endpoint

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/placeholder"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/timing"
)

// The paging parameters. An endpoint's own parameter named limit takes precedence.
const limitParam, offsetParam = "limit", "offset"

const maxOffset = 1<<31 - 1

// Param is a parameter of an endpoint's query.
type Param struct {
	Name     string `json:"name"`
	Type     Type   `json:"type,omitempty"`
	Required bool   `json:"required,omitempty"`
	// Default is the value of a parameter that a request omits. Without it, the value is NULL.
	Default     json.RawMessage `json:"default,omitempty"`
	Description string          `json:"description,omitempty"`
}

// Type is the type of a parameter.
type Type string

// The types. The first is the default.
const (
	String   Type = "string"
	Integer  Type = "integer"
	Number   Type = "number"
	Boolean  Type = "boolean"
	Date     Type = "date"
	Datetime Type = "datetime"
)

// UnmarshalText refuses an unknown type.
func (t *Type) UnmarshalText(text []byte) error {
	return fault.ParseChoice(t, text, String, Integer, Number, Boolean, Date, Datetime)
}

var paramName = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)

func (s *Spec) checkParams(c *resource.Checker) {
	if len(s.Params) > maxParams {
		c.Problem("params", "there may be at most %d", maxParams)
		return
	}
	for i := range s.Params {
		p, place := &s.Params[i], fmt.Sprintf("params[%d].", i)
		p.Type, p.Required = cmp.Or(p.Type, String), p.Required || strings.Contains(s.Path, "{"+p.Name+"}")
		switch _, err := p.defaultArg(time.UTC); {
		case !paramName.MatchString(p.Name):
			c.Problem(place+"name", "it needs a word of letters, digits and '_'")
		case p.Name == offsetParam:
			c.Problem(place+"name", "callers page with offset: leave OFFSET out of the query")
		case s.param(p.Name) != p:
			c.Problem(place+"name", "%s is named twice", p.Name)
		case p.Required && p.Default != nil:
			c.Problem(place+"default", "one that is required has none")
		case err != nil:
			c.Problem(place+"default", "%s", err)
		}
	}
	for _, found := range wildcard.FindAllStringSubmatch(s.Path, -1) {
		if s.param(found[1]) == nil {
			c.Problem("path", "it has {%s}, which params lacks", found[1])
		}
	}
}

func (p *Param) defaultArg(zone *time.Location) (connection.Arg, error) {
	if p.Default == nil {
		return connection.Arg{Value: placeholder.Value{Type: p.Type.placeholderType(), Null: true}, Instant: p.Type == Datetime}, nil
	}
	text := string(p.Default)
	_ = json.Unmarshal(p.Default, &text) // a default that is not a JSON string is used as written
	return p.Type.parse(text, zone)
}

func (t Type) placeholderType() placeholder.Type {
	switch t {
	case Integer:
		return placeholder.Number
	case Datetime:
		return placeholder.String
	default:
		return placeholder.Type(t)
	}
}

func (t Type) parse(text string, zone *time.Location) (arg connection.Arg, err error) {
	if t == Datetime {
		first, _ := timing.Moment(text).In(zone)
		if first.IsZero() {
			return arg, fmt.Errorf("%q is not a time such as 2026-03-01T09:00:00+08:00; in a URL, write + as %%2B", text)
		}
		text = first.Format(time.RFC3339Nano)
	}
	if arg.Value, err = t.placeholderType().Parse(text); t == Integer && (err != nil || strings.Contains(arg.Text, ".")) {
		err = fmt.Errorf("%q is not a whole number", text)
	}
	arg.Instant = t == Datetime
	return arg, err
}

// fromJSON returns a JSON value as text. The value's JSON type must match t.
func (t Type) fromJSON(value json.RawMessage) (text string, err error) {
	switch first := value[0]; {
	case t == Integer || t == Number:
		if first != '-' && (first < '0' || first > '9') {
			return "", errors.New("it must be a number")
		}
	case t == Boolean:
		if first != 't' && first != 'f' {
			return "", errors.New("it must be true or false")
		}
	case json.Unmarshal(value, &text) != nil:
		return "", errors.New("it must be a string")
	default:
		return text, nil
	}
	return string(value), nil
}

// paramValues holds a request's parameters as text, by name.
type paramValues map[string]string

func paramError(name string, err error) error {
	return fault.Usage.New("the parameter %.100s: %.300s", name, err)
}

func (g paramValues) add(name, text string) error {
	if _, twice := g[name]; twice {
		return paramError(name, errors.New("it is given twice"))
	}
	g[name] = text
	return nil
}

// addBody adds the fields of a JSON object. It treats null as a missing field.
func (g paramValues) addBody(spec *Spec, body []byte) error {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(body, &fields); err != nil && len(bytes.TrimSpace(body)) > 0 {
		return fault.Usage.New("the body must be a JSON object of the parameters")
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		var (
			text string
			err  error
		)
		switch p := spec.param(name); {
		case string(fields[name]) == "null":
			continue
		case p != nil:
			text, err = p.Type.fromJSON(fields[name])
		case name == limitParam || name == offsetParam:
			text, err = Integer.fromJSON(fields[name])
		}
		if err != nil {
			return paramError(name, err)
		}
		if err := g.add(name, text); err != nil {
			return err
		}
	}
	return nil
}

// bind validates the parameters, and returns the page of the query that they ask for.
func (g paramValues) bind(e *liveEndpoint, zone *time.Location) (page connection.Page, err error) {
	page = connection.Page{Statement: e.statement, Args: make([]connection.Arg, len(e.statement.Names)), Limit: e.pageSize()}
	for i := range e.Params {
		p := &e.Params[i]
		var arg connection.Arg
		if text, there := g[p.Name]; there {
			arg, err = p.Type.parse(text, zone)
		} else if arg, err = p.defaultArg(zone); p.Required {
			err = errors.New("it is required")
		}
		if err != nil {
			return page, paramError(p.Name, err)
		}
		for j, name := range e.statement.Names {
			if name == p.Name {
				page.Args[j] = arg
			}
		}
	}
	for name, text := range g {
		switch n, unread := strconv.Atoi(text); {
		case e.param(name) != nil:
		case name == limitParam && (unread != nil || n < 1):
			return page, paramError(name, errors.New("it must be a whole number from 1"))
		case name == limitParam:
			page.Limit = min(n, page.Limit)
		case name == offsetParam && (unread != nil || n < 0 || n > maxOffset):
			return page, paramError(name, fmt.Errorf("it must be a whole number from 0 to %d", maxOffset))
		case name == offsetParam:
			page.Offset = n
		default:
			return page, paramError(name, errors.New("this endpoint has none of that name"))
		}
	}
	return page, nil
}
