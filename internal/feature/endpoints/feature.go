// Package endpoints serves users' queries over HTTP, to the apps that may call them.
//
// This folder has the commands, routes, pages and metrics. The package endpoint does the work.
package endpoints

import (
	"net/http"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/feature/endpoints/endpoint"
	"github.com/sluice/sluice/internal/shell/api"
	"github.com/sluice/sluice/internal/shell/cli"
	"github.com/sluice/sluice/internal/shell/program"
)

// New returns the feature.
func New(core program.Core) program.Feature {
	endpoints := &endpoint.Service{
		DB: core.DB, Connections: core.Connections, Timezone: core.Settings.Timezone, Limiter: core.Limiter, Log: core.Log, Redact: core.Redact,
		Answered: countRequests(core.Metrics),
	}
	return program.Feature{
		Kinds:    []resource.AnyKind{endpoint.Kind(), endpoint.AppKind()},
		Changed:  endpoints.AwaitServers,
		Commands: func(a *cli.App) { commands{a, endpoints}.add() },
		Routes:   func(a *api.Router) { routes{a, endpoints}.endpoints() },
		Mounts:   map[string]func(api.Config) http.Handler{endpoint.Prefix + "/": func(c api.Config) http.Handler { return dataHandler{c, endpoints} }},
		Pages:    pages{endpoints}.section(),
	}
}
