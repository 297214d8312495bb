package console

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/feature/endpoints/endpoint"
	"github.com/sluice/sluice/internal/feature/graphs/extraction"
	"github.com/sluice/sluice/internal/platform/fault"
)

const (
	rowsTried = "20"
	// paramField begins the name of a parameter's field, which could otherwise be one of the console's own.
	paramField = "param."
)

func endpointsPage(v *visit) error {
	all, err := v.Endpoints.List(v.ctx, v.actor)
	if err != nil {
		return err
	}
	return v.show("endpoints", v.pages.say("Endpoints"), all)
}

type trial struct {
	endpoint.Summary
	Values map[string]string
	// Answer or Refusal is there once it has been tried.
	Answer  json.RawMessage
	Refusal string
	Took    time.Duration
	Command string
}

func endpointPage(v *visit) (err error) {
	t := trial{Values: map[string]string{}}
	if t.Summary, err = v.Endpoints.Show(v.ctx, v.actor, v.r.PathValue("name")); err != nil {
		return err
	}
	params := map[string]string{"limit": rowsTried}
	for _, p := range t.Params {
		if delete(params, p.Name); v.form(paramField+p.Name) != "" {
			t.Values[p.Name], params[p.Name] = v.form(paramField+p.Name), v.form(paramField+p.Name)
		}
	}
	t.Command = t.curl(v.r)
	if v.r.Method == http.MethodPost {
		began := time.Now()
		page, err := v.Endpoints.Try(v.ctx, v.actor, t.Name, params)
		switch t.Took = time.Since(began); {
		case fault.KindOf(err) == fault.Forbidden:
			return err
		case err != nil:
			t.Refusal = v.explain(err)
		default:
			t.Answer = page.JSON()
		}
	}
	return v.show("endpoint", t.Name, t)
}

// curl is the same request as an app would send it.
func (t trial) curl(r *http.Request) string {
	address, query, body := extraction.AddressOf(r)+t.Path, url.Values{}, map[string]json.RawMessage{}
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
