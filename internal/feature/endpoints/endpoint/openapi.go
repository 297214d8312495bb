package endpoint

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sluice/sluice/internal/core/access"
)

// Document returns the OpenAPI document of the online endpoints. An app sees the ones that it may call, and a user sees all.
func (s *Service) Document(ctx context.Context, actor access.Actor, r *http.Request) (*huma.OpenAPI, error) {
	c, err := s.current(ctx)
	if err != nil {
		return nil, err
	}
	var apps []*app
	all := actor.Require(access.Viewer) == nil
	if !all {
		if apps, err = s.identify(ctx, c, r, nil); err != nil {
			return nil, (&call{Service: s, endpoint: &liveEndpoint{}, header: http.Header{}}).conceal(ctx, err)
		}
	}
	document := &huma.OpenAPI{
		OpenAPI: "3.1.0", Info: &huma.Info{Title: "Sluice data endpoints", Version: "1"}, Paths: map[string]*huma.PathItem{},
		Components: &huma.Components{Schemas: huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer), SecuritySchemes: map[string]*huma.SecurityScheme{
			string(AppCode):   {Type: "apiKey", In: "header", Name: "Authorization", Description: "`AppCode CODE`"},
			string(Signature): {Type: "apiKey", In: "header", Name: "Authorization", Description: signatureHelp},
		}},
	}
	for _, e := range c.endpoints {
		if _, refused := authorize(slices.Concat(apps, c.open), e, true); e.online() && (all || refused == nil) {
			document.AddOperation(c.operation(e))
		}
	}
	return document, nil
}

const signatureHelp = "`Signature app=NAME, time=UNIX_SECONDS, nonce=NONCE, digest=HEX`. The digest is the HMAC-SHA256, under the app's secret, of six lines " +
	"with no newline at the end: the method, the path, the query, the SHA-256 of the body in hex, the time and the nonce."

var refusals = map[int]string{
	http.StatusBadRequest: "A parameter is missing or wrong.", http.StatusUnauthorized: "The credentials are missing or wrong.",
	http.StatusForbidden: "The app has no grant, or one that has expired.", http.StatusNotFound: "The endpoint is offline.",
	http.StatusTooManyRequests: "The app is over its rate: see Retry-After.", http.StatusGatewayTimeout: "The query took too long.",
}

func (c *catalogue) operation(e *liveEndpoint) *huma.Operation {
	object := func(properties map[string]*huma.Schema, required ...string) *huma.Schema {
		return &huma.Schema{Type: huma.TypeObject, Properties: properties, Required: required}
	}
	o := &huma.Operation{
		OperationID: e.name, Method: e.Method, Path: Prefix + e.Path, Summary: e.description, Security: c.security(e),
		Responses: map[string]*huma.Response{"200": {Description: "A page of rows.", Content: map[string]*huma.MediaType{"application/json": {
			Schema: object(map[string]*huma.Schema{
				"items":       {Type: huma.TypeArray, Items: object(nil)},
				"next_offset": {Type: huma.TypeInteger, Description: "The offset of the next page. The last has none."},
			}, "items"),
		}}}},
	}
	problem := object(map[string]*huma.Schema{"title": {Type: huma.TypeString}, "status": {Type: huma.TypeInteger}, "detail": {Type: huma.TypeString}})
	for status, description := range refusals {
		o.Responses[strconv.Itoa(status)] = &huma.Response{Description: description, Content: map[string]*huma.MediaType{"application/problem+json": {Schema: problem}}}
	}
	body := object(map[string]*huma.Schema{})
	for _, p := range e.withPaging() {
		switch schema := p.schema(); {
		case strings.Contains(e.Path, "{"+p.Name+"}"):
			o.Parameters = append(o.Parameters, &huma.Param{Name: p.Name, In: "path", Description: p.Description, Required: true, Schema: schema})
		case e.Method == http.MethodGet:
			o.Parameters = append(o.Parameters, &huma.Param{Name: p.Name, In: "query", Description: p.Description, Required: p.Required, Schema: schema})
		default:
			if body.Properties[p.Name], schema.Description = schema, p.Description; p.Required {
				body.Required = append(body.Required, p.Name)
			}
			o.RequestBody = &huma.RequestBody{Required: body.Required != nil, Content: map[string]*huma.MediaType{"application/json": {Schema: body}}}
		}
	}
	return o
}

// security lists an endpoint's security requirements. An empty requirement means that anybody may call.
func (c *catalogue) security(e *liveEndpoint) []map[string][]string {
	ways := []map[string][]string{{string(AppCode): {}}, {string(Signature): {}}}
	if _, refused := authorize(c.open, e, true); refused == nil {
		return append(ways, map[string][]string{})
	}
	return ways
}

func (e *liveEndpoint) withPaging() []Param {
	params := append([]Param{}, e.Params...)
	for _, p := range []Param{
		{Name: limitParam, Type: Integer, Default: []byte(strconv.Itoa(e.pageSize())), Description: "The most rows that a page has. Its default is its cap."},
		{Name: offsetParam, Type: Integer, Default: []byte("0"), Description: "The next_offset of the page before."},
	} {
		if e.param(p.Name) == nil {
			params = append(params, p)
		}
	}
	return params
}

func (p Param) schema() *huma.Schema {
	schema := &huma.Schema{Type: string(p.Type)}
	if format := map[Type]string{Date: "date", Datetime: "date-time"}[p.Type]; format != "" {
		schema.Type, schema.Format = huma.TypeString, format
	}
	if p.Default != nil {
		schema.Default = p.Default
	}
	return schema
}
