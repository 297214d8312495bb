package endpoint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/limit"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/secret"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/models"
)

// appKindName is the name of the resource kind App.
const appKindName = "App"

const maxGrants = 1000

// AppSpec is the spec of an App.
type AppSpec struct {
	Auth   Auth    `json:"auth"`
	Grants []Grant `json:"grants,omitempty"`
}

// Auth says how an app's requests are authenticated.
type Auth struct {
	Type AuthType `json:"type"`
	// Code is sent with each request. Secret is never sent, and signs the requests.
	Code   secret.Ref `json:"code,omitempty"`
	Secret secret.Ref `json:"secret,omitempty"`
}

// AuthType is a method of authentication.
type AuthType string

// The methods of authentication.
const (
	AppCode   AuthType = "appcode"
	Signature AuthType = "signature"
	None      AuthType = "none"
)

// UnmarshalText refuses an unknown type.
func (t *AuthType) UnmarshalText(text []byte) error {
	return fault.ParseChoice(t, text, AppCode, Signature, None)
}

// Grant lets an app call an endpoint.
type Grant struct {
	Endpoint string `json:"endpoint"`
	// Expires is the first moment at which the grant is invalid. A date means the start of that day.
	Expires timing.Moment `json:"expires,omitempty"`
	Rate    *limit.Rate   `json:"rate,omitempty"`
}

// AppKind returns the resource kind App.
func AppKind() resource.AnyKind {
	return resource.Kind[AppSpec]{
		Name: appKindName, Writer: access.Admin, Check: checkApp,
		Trace: func(_ *models.Resource, spec *AppSpec) resource.Trace {
			var move resource.Move
			for _, g := range spec.Grants {
				move.From = append(move.From, resource.Named(kindName, g.Endpoint))
			}
			return resource.Trace{Moves: []resource.Move{move}}
		},
	}
}

func checkApp(spec *AppSpec, c *resource.Checker) {
	if auth := &spec.Auth; auth.Type == Signature && auth.Secret == "" {
		auth.Secret, auth.Code = auth.Code, "" // the user changed the type, but did not rename the field
	}
	switch auth := spec.Auth; {
	case auth.Type == "":
		c.Problem("auth.type", "it is required: appcode, signature or none")
	case auth.Type == AppCode && (auth.Code == "" || auth.Secret != ""):
		c.Problem("auth.code", "an appcode has a code, such as ${secret:PARTNER}, and no secret")
	case auth.Type == Signature && (auth.Secret == "" || auth.Code != ""):
		c.Problem("auth.secret", "a signature has a secret, such as ${secret:PARTNER}, and no code")
	case auth.Type == None && (auth.Code != "" || auth.Secret != ""):
		c.Problem("auth.type", "with none anybody may call, and a code or a secret would guard nothing")
	}
	if len(spec.Grants) > maxGrants {
		c.Problem("grants", "there may be at most %d", maxGrants)
		return
	}
	for i, g := range spec.Grants {
		place := fmt.Sprintf("grants[%d].", i)
		switch {
		case g.Endpoint == "":
			c.Problem(place+"endpoint", "it is required")
		case slices.ContainsFunc(spec.Grants[:i], func(other Grant) bool { return strings.EqualFold(other.Endpoint, g.Endpoint) }):
			c.Problem(place+"endpoint", "%s is named twice", g.Endpoint)
		default:
			c.Refers(place+"endpoint", kindName, g.Endpoint)
		}
		if g.Rate != nil {
			g.Rate.Check(c, place+"rate.")
		}
	}
}
