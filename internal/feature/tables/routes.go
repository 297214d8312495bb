package tables

import (
	"cmp"
	"context"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/export"
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/browse"
	"github.com/sluice/sluice/internal/feature/tables/exporter"
	"github.com/sluice/sluice/internal/feature/tables/plan"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/source"
	"github.com/sluice/sluice/internal/platform/cells"
	"github.com/sluice/sluice/internal/platform/secret"
	"github.com/sluice/sluice/internal/platform/spool"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/internal/platform/zone"
	"github.com/sluice/sluice/internal/shell/api"
	"github.com/sluice/sluice/models"
)

type routes struct {
	*api.Router
	services
}

func (a routes) add() {
	api.NameSchema[browse.Job](a.Router, "Job")
	api.NameSchema[browse.Company](a.Router, "Company")
	api.NameSchema[record.RejectedRow](a.Router, "RejectedRow")
	api.NameSchema[record.BadCell](a.Router, "BadCell")
	a.files()
	a.records()
	a.exports()
}

// SyncRequest asks for a repository to be synced once.
type SyncRequest struct {
	Source   string        `json:"source" doc:"A git remote, or a folder on the server."`
	As       source.Origin `json:"as,omitempty"`
	Token    secret.Ref    `json:"token,omitempty" example:"${secret:GITHUB}"`
	Types    []string      `json:"types,omitempty"`
	Timezone zone.Name     `json:"timezone,omitempty"`
	From     timing.Date   `json:"from,omitempty" format:"date"`
	To       timing.Date   `json:"to,omitempty" format:"date"`
	Force    bool          `json:"force,omitempty"`
	cells.ReadOptions
}

// MergeRequest asks for a stored file to be merged again.
type MergeRequest struct {
	File        string `json:"file" doc:"Its id or its URI."`
	MaxRejected *int   `json:"max_rejected,omitempty" minimum:"0" maximum:"999999999"`
	cells.ReadOptions
}

// Typed is the parameter that names a record type.
type Typed struct {
	Type string `query:"type" enum:"job,company,job_tag,company_tag"`
}

func (t Typed) recordType() *record.Type {
	named, _ := record.Named(t.Type) // nil where it is left out; huma has refused any other
	return named
}

func archiveOptions(timezone zone.Name, read cells.ReadOptions) archive.Options {
	options := archive.DefaultOptions()
	options.Timezone = cmp.Or(timezone, options.Timezone)
	options.ReadOptions = read
	return options
}

func (a routes) files() {
	type filter struct {
		api.Paged
		Typed
		Prefix string        `query:"prefix" doc:"The start of the URI."`
		State  archive.State `query:"state" enum:"merging,merged,unreadable,refused,retracting,retracted"`
	}
	type prefix struct {
		Prefix string `query:"prefix" required:"true" doc:"The start of the URIs."`
	}
	api.Add(a.Router, api.Route{ID: "list-files", Pattern: "GET /files", Summary: "List the files that have been read", Role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *filter) (api.Page[archive.Archive], error) {
			files, err := a.Archives.List(ctx, actor, archive.Filter{Prefix: in.Prefix, Type: in.recordType(), State: in.State, Request: in.Request()})
			return api.PageOf(in.Paged, files, err)
		})
	api.AddStart(a.Router, api.Route{
		ID: "import-file", Pattern: "POST /files", Summary: "Merge the .zip, .xlsx or .csv that is the body, or a form's only part",
		Role: access.Operator, MaxBodyBytes: archive.MaxUploadBytes,
	}, func(ctx context.Context, actor access.Actor, in *upload) (run *models.Run, err error) {
		options := archiveOptions(zone.Name(in.Timezone), in.ReadOptions())
		options.Decimal = cells.DecimalMark(in.Decimal)
		err = in.ReadFile(func(name string, content spool.File) (err error) {
			run, err = a.Archives.Import(ctx, actor, archive.Import{
				Name: name, Content: content, Type: in.recordType(), Contributor: actor.Name, Options: options,
			})
			return err
		})
		return run, err
	})
	api.AddStart(a.Router, api.Route{ID: "merge-file", Pattern: "POST /files/merge", Summary: "Merge a stored file again", Role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *struct{ Body MergeRequest }) (*models.Run, error) {
			return a.Archives.Merge(ctx, actor, in.Body.File, &archive.Changes{MaxRejected: in.Body.MaxRejected, ReadOptions: in.Body.ReadOptions})
		})
	api.Add(a.Router, api.Route{ID: "retraction-impact", Pattern: "GET /files/impact", Summary: "Find what a retraction would take out", Role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *prefix) (*archive.Impact, error) {
			return a.Archives.Impact(ctx, actor, in.Prefix)
		})
	api.AddStart(a.Router, api.Route{ID: "retract", Pattern: "POST /files/retract", Summary: "Take out the sources whose URIs begin with a prefix", Role: access.Admin},
		func(ctx context.Context, actor access.Actor, in *struct{ Body archive.Retraction }) (*models.Run, error) {
			return a.Archives.Retract(ctx, actor, in.Body.Prefix)
		})
	api.AddStart(a.Router, api.Route{ID: "sync", Pattern: "POST /files/sync", Summary: "Sync a repository once", Role: access.Admin},
		func(ctx context.Context, actor access.Actor, in *struct{ Body SyncRequest }) (*models.Run, error) {
			b := in.Body
			return a.Plans.Sync(ctx, actor, plan.Args{
				Source: source.Spec{Location: b.Source, Token: b.Token}, Origin: b.As, Types: b.Types,
				From: b.From, To: b.To, Force: b.Force, Options: archiveOptions(b.Timezone, b.ReadOptions),
			})
		})
}

// upload is the request that imports a file.
type upload struct {
	Typed
	Timezone string `query:"timezone"`
	Decimal  string `query:"decimal" doc:"The decimal mark, . or , of columns whose values do not show it."`
	api.Upload
}

// Rejections is the query parameters that select rejected rows.
type Rejections struct {
	Typed
	File  string `query:"file" doc:"The start of a URI, or of a file's id."`
	RunID string `query:"run_id"`
}

func (r Rejections) filter() archive.RejectedFilter {
	return archive.RejectedFilter{File: r.File, Type: r.recordType(), RunID: r.RunID}
}

func (a routes) exports() {
	type list struct {
		api.Paged
		Rejections
	}
	type rejected struct {
		api.FormatParam
		Rejections
	}
	api.Add(a.Router, api.Route{ID: "list-rejected", Pattern: "GET /rejected", Summary: "List the rows that could not be stored", Role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *list) (api.Page[record.RejectedRow], error) {
			filter := in.filter()
			filter.Request = in.Request()
			rows, err := a.Archives.Rejected(ctx, actor, filter)
			return api.PageOf(in.Paged, rows, err)
		})
	toMend := api.Route{ID: "export-rejected", Pattern: "GET /rejected/export", Summary: "Get them as a file to mend and import", Role: access.Viewer}
	api.Add(a.Router, toMend, func(ctx context.Context, actor access.Actor, in *rejected) (api.Stream, error) {
		return a.Download(in.Format, func(sink export.Sink) error {
			_, err := exporter.Rejected(ctx, a.Exports, actor, sink, in.filter())
			return err
		})
	})
}
