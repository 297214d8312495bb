package endpoints

import (
	"embed"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/endpoints/endpoint"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/shell/api"
	"github.com/sluice/sluice/internal/shell/console"
)

//go:embed templates phrases.json starters.yaml
var files embed.FS

type pages struct{ Endpoints *endpoint.Service }

func (p pages) section() console.Section {
	return console.Section{
		Files: files,
		Routes: []console.Route{
			console.Get("/endpoints", access.Viewer, p.endpointsPage),
			console.Get("/endpoints/{name}", access.Viewer, p.endpointPage),
			console.Post("/endpoints/{name}", access.Operator, console.LargeFormBytes, p.endpointPage).Repeatable(),
		},
		Menu:  []console.MenuEntry{{Group: console.DataMenu, Order: 60, Path: "/endpoints", Title: "Endpoints"}},
		Tones: map[string]string{"online": "good", "expired": "bad"},
	}
}

const (
	tryRowLimit = "20"
	// paramFieldPrefix keeps the form fields of parameters from clashing with the console's own fields.
	paramFieldPrefix = "param."
)

func (p pages) endpointsPage(v *console.Visit) error {
	all, err := p.Endpoints.List(v.Context, v.Actor)
	if err != nil {
		return err
	}
	return v.Show("endpoints", v.Say("Endpoints"), all)
}

type tryView struct {
	endpoint.Summary
	Values map[string]string
	// Answer or Refusal is set once the user has tried the endpoint.
	Answer  json.RawMessage
	Refusal string
	Took    time.Duration
	Command string
}

func (p pages) endpointPage(v *console.Visit) (err error) {
	t := tryView{Values: map[string]string{}}
	if t.Summary, err = p.Endpoints.Show(v.Context, v.Actor, v.Request.PathValue("name")); err != nil {
		return err
	}
	params := map[string]string{"limit": tryRowLimit}
	for _, p := range t.Params {
		if delete(params, p.Name); v.Form(paramFieldPrefix+p.Name) != "" {
			t.Values[p.Name], params[p.Name] = v.Form(paramFieldPrefix+p.Name), v.Form(paramFieldPrefix+p.Name)
		}
	}
	t.Command = t.curl(v.Request)
	if v.Request.Method == http.MethodPost {
		began := time.Now()
		page, err := p.Endpoints.Try(v.Context, v.Actor, t.Name, params)
		switch t.Took = time.Since(began); {
		case fault.KindOf(err) == fault.Forbidden:
			return err
		case err != nil:
			t.Refusal = v.ErrorText(err)
		default:
			t.Answer = page.JSON()
		}
	}
	return v.Show("endpoint", t.Name, t)
}

// curl returns the curl command with which an app would send the same request.
func (t tryView) curl(r *http.Request) string {
	address, query, body := api.BaseURL(r)+t.Path, url.Values{}, map[string]json.RawMessage{}
	for _, p := range t.Params {
		switch value, given := t.Values[p.Name]; {
		case !given:
		case strings.Contains(address, "{"+p.Name+"}"):
			address = strings.Replace(address, "{"+p.Name+"}", url.PathEscape(value), 1)
		case t.Method == http.MethodGet:
			query.Set(p.Name, value)
		case (p.Type == endpoint.Integer || p.Type == endpoint.Number || p.Type == endpoint.Boolean) && json.Valid([]byte(value)):
			body[p.Name] = json.RawMessage(value)
		default:
			body[p.Name], _ = json.Marshal(value) // text always encodes
		}
	}
	quoted := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	command := `curl -H "Authorization: AppCode $CODE" ` + quoted(strings.TrimSuffix(address+"?"+query.Encode(), "?"))
	if encoded, err := json.Marshal(body); err == nil && t.Method == http.MethodPost {
		command += " --json " + quoted(string(encoded))
	}
	return command
}
