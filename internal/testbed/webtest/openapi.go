package webtest

import (
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// shape is the part of a schema that says which keys there are, and which of them are lists.
type shape struct {
	Ref        string `json:"$ref"`
	Items      *shape
	Properties map[string]*shape
	Required   []string
}

type document struct {
	Paths map[string]map[string]struct {
		Responses map[string]struct {
			Content map[string]struct{ Schema *shape }
		}
	}
	Components struct{ Schemas map[string]*shape }
}

// openAPI is read from the first server that answers, since all describe the same.
var openAPI struct {
	sync.Mutex
	*document
	routes *http.ServeMux
}

// checkDescribed holds every answer that a test asks for to the OpenAPI document, whose keys are the ones that are promised.
func (c Caller) checkDescribed(route string, a Answer) {
	c.T.Helper()
	method, address, _ := strings.Cut(route, " ")
	if _, timed := c.T.(*testing.B); timed || !strings.HasPrefix(address, "/api/") || a.Header.Get("Content-Type") != "application/json" {
		return
	}
	openAPI.Lock()
	defer openAPI.Unlock()
	if openAPI.document == nil {
		described := c.Call("GET /api/openapi.json")
		if described.Status != http.StatusOK { // an extractor or a tenant may not read it
			return
		}
		openAPI.document, openAPI.routes = Decode[*document](c.T, described.Body), http.NewServeMux()
		for pattern, methods := range openAPI.Paths {
			for method := range methods {
				openAPI.routes.Handle(strings.ToUpper(method)+" "+pattern, http.NotFoundHandler())
			}
		}
	}
	request, err := http.NewRequestWithContext(c.T.Context(), method, address, nil)
	require.NoError(c.T, err)
	_, pattern := openAPI.routes.Handler(request)
	schema := openAPI.Paths[strings.TrimPrefix(pattern, method+" ")][strings.ToLower(method)].Responses[strconv.Itoa(a.Status)].Content["application/json"].Schema
	require.NotNil(c.T, schema, "%s is not said to answer %d", route, a.Status)
	assert.Empty(c.T, schema.faults(Decode[any](c.T, a.Body), ""), route)
}

func (s *shape) faults(value any, at string) (found []string) {
	if s.Ref != "" {
		s = openAPI.Components.Schemas[path.Base(s.Ref)]
	}
	items, isList := value.([]any)
	fields, isObject := value.(map[string]any)
	switch {
	case s.Items != nil && !isList:
		return []string{at + " is no list"}
	case s.Items != nil:
		for _, item := range items {
			found = append(found, s.Items.faults(item, at+"[]")...)
		}
	case s.Properties != nil && isObject:
		for _, key := range s.Required {
			if _, there := fields[key]; !there {
				found = append(found, at+"."+key+" is missing")
			}
		}
		for key, inner := range fields {
			if s.Properties[key] == nil {
				found = append(found, at+"."+key+" is not described")
			} else {
				found = append(found, s.Properties[key].faults(inner, at+"."+key)...)
			}
		}
	}
	return found
}
