// Package console is the web console: pages rendered on the server, over the same operations as the command line.
//
// Every asset is embedded. Users' text reaches a page only through html/template. The scripts keep pages live, and
// spare the builder and the review queue their reloads; they write no text of their own.
package console

import (
	"context"
	"embed"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/submission"
	"github.com/sluice/sluice/internal/core/token"
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/shell/conceal"
	"github.com/sluice/sluice/internal/shell/services"
)

//go:embed assets
var assets embed.FS

const (
	anybody   access.Role = 0
	smallForm             = 16 << 10
	largeForm             = 3*resource.MaxFileBytes + smallForm // a byte may take three in a form
)

// route is a page or a form's target.
type route struct {
	pattern string
	// role is the least that may ask. The operations check that again; here it spares reading a body in vain.
	role      access.Role
	bodyBytes int64
	handle    func(*visit) error
}

// forTenants reports whether it is open to the tenants that have a graph and nothing else.
func (r route) forTenants() bool {
	_, path, _ := strings.Cut(r.pattern, " ")
	return strings.HasPrefix(path, "/graph/") || slices.Contains([]string{"/graph", "/sign-out", "/preferences", "/{$}"}, path)
}

func routes() []route {
	const viewer, operator, admin = access.Viewer, access.Operator, access.Admin
	return []route{
		{"GET /sign-in", anybody, 0, signInPage},
		{"POST /sign-in", anybody, smallForm, signIn},
		{"POST /sign-out", viewer, smallForm, signOut},
		{"POST /preferences", viewer, smallForm, setPreferences},

		{"GET /{$}", viewer, 0, overviewPage},
		{"POST /queue/{verb}", operator, smallForm, steerQueue},
		{"GET /runs", viewer, 0, runsPage},
		{"POST /runs", operator, smallForm, startRun},
		{"GET /runs/{id}", viewer, 0, runPage},
		{"GET /runs/{id}/logs", viewer, 0, logsPage},
		{"POST /runs/{id}/{verb}", operator, smallForm, steerRun},
		{"GET /tasks", viewer, 0, tasksPage},
		{"GET /tasks/{id}", viewer, 0, taskPage},
		{"POST /tasks/{id}/{verb}", operator, smallForm, steerTask},

		{"GET /resources", viewer, 0, resourcesPage},
		{"GET /new-resource", operator, 0, newResourcePage},
		{"POST /resources", operator, largeForm, applyResource},
		{"GET /resources/{kind}/{name}", viewer, 0, resourcePage},
		{"POST /resources/{kind}/{name}/{verb}", operator, smallForm, steerResource},
		{"GET /schedules", viewer, 0, schedulesPage},
		{"GET /schedules/{kind}/{name}", viewer, 0, schedulePage},
		{"POST /schedules/{kind}/{name}/{verb}", operator, smallForm, steerSchedule},
		{"GET /inbox", viewer, 0, inboxPage},
		{"POST /inbox/read", operator, smallForm, markRead},

		{"GET /audiences", viewer, 0, audiencesPage},
		{"GET /new-audience", operator, 0, builderPage},
		{"GET /audiences/{name}", viewer, 0, builderPage},
		{"POST /builder", operator, largeForm, build},
		{"POST /builder/preview", viewer, largeForm, previewDraft},
		{"GET /deliveries", viewer, 0, deliveriesPage},

		{"GET /jobs", viewer, 0, jobsPage},
		{"GET /jobs/{id}", viewer, 0, jobPage},
		{"GET /new-job", operator, 0, editPage(record.Job)},
		{"POST /jobs", operator, largeForm, saveRecord(record.Job)},
		{"GET /jobs/{id}/edit", operator, 0, editPage(record.Job)},
		{"POST /jobs/{id}", operator, largeForm, saveRecord(record.Job)},
		{"POST /jobs/{id}/tags", operator, largeForm, saveTags(record.Job)},
		{"GET /companies", viewer, 0, companiesPage},
		{"GET /companies/{id}", viewer, 0, companyPage},
		{"GET /new-company", operator, 0, editPage(record.Company)},
		{"POST /companies", operator, largeForm, saveRecord(record.Company)},
		{"GET /companies/{id}/edit", operator, 0, editPage(record.Company)},
		{"POST /companies/{id}", operator, largeForm, saveRecord(record.Company)},
		{"POST /companies/{id}/tags", operator, largeForm, saveTags(record.Company)},
		{"GET /export", viewer, 0, exportTable},

		{"GET /files", viewer, 0, filesPage},
		{"POST /files", operator, archive.MaxUploadBytes + smallForm, upload},
		{"POST /files/merge", operator, smallForm, mergeAgain},
		{"GET /rejected", viewer, 0, rejectedPage},
		{"GET /rejected/export", viewer, 0, exportRejected},
		{"GET /retract", admin, 0, impactPage},
		{"POST /retract", admin, smallForm, retract},

		{"GET /pipelines", viewer, 0, pipelinesPage},
		{"GET /pipelines/{name}", viewer, 0, pipelinePage},
		{"GET /pipelines/{name}/rejected", viewer, 0, pipelineRejectedPage},
		{"POST /pipelines/{name}/{verb}", operator, smallForm, steerPipeline},
		{"GET /endpoints", viewer, 0, endpointsPage},
		{"GET /endpoints/{name}", viewer, 0, endpointPage},
		{"POST /endpoints/{name}", operator, largeForm, endpointPage},
		{"GET /lineage", viewer, 0, lineagePage},

		{"GET /graph", viewer, 0, extractionsPage},
		{"GET /graph/new-task", operator, 0, newExtractionPage},
		{"POST /graph/tasks", operator, largeForm, createExtraction},
		{"GET /graph/tasks/{id}", viewer, 0, extractionPage},
		{"GET /graph/tasks/{id}/mentions", viewer, 0, mentionsPage},
		{"GET /graph/tasks/{id}/review", viewer, 0, reviewPage},
		{"POST /graph/tasks/{id}/review", operator, smallForm, decide},
		{"GET /graph/tasks/{id}/merge", operator, 0, mergePage},
		{"POST /graph/tasks/{id}/merge", operator, smallForm, mergeCandidates},
		{"GET /graph/tasks/{id}/{verb}", viewer, 0, publicationPage},
		{"POST /graph/tasks/{id}/{verb}", operator, smallForm, steerExtraction},
		{"GET /graph/nodes", viewer, 0, nodesPage},
		{"GET /graph/nodes/{id}", viewer, 0, nodePage},
		{"POST /graph/{verb}", operator, smallForm, steerGraphs},
		{"GET /graph/trail", viewer, 0, trailPage},

		{"GET /audit", admin, 0, auditPage},
	}
}

// Patterns lists the console's routes, so that a test can walk them all.
func Patterns() (patterns []string) {
	for _, r := range routes() {
		patterns = append(patterns, r.pattern)
	}
	return patterns
}

// visit is one request.
type visit struct {
	*services.Services
	ctx   context.Context //nolint:containedctx // the request's
	w     http.ResponseWriter
	r     *http.Request
	actor access.Actor
	pages *pages
	// answer is what has been sent, or nil.
	answer *submission.Answer
}

// Handler serves the console.
func Handler(s *services.Services) http.Handler {
	mux, languages := http.NewServeMux(), newLanguages()
	mux.Handle("GET /assets/{file}", http.FileServerFS(assets))
	missing := route{"/", access.Viewer, 0, func(*visit) error { return fault.NotFound.New("there is no such page") }}
	for _, each := range append(routes(), missing) {
		mux.HandleFunc(each.pattern, func(w http.ResponseWriter, r *http.Request) {
			v := &visit{Services: s, ctx: r.Context(), w: w, r: r, pages: languages.of(r)}
			if err := v.serve(each); err != nil {
				v.fail(err)
			}
		})
	}
	return mux
}

func (v *visit) serve(r route) (err error) {
	if r.role != anybody {
		if v.actor, err = v.Tokens.Actor(v.r); err != nil {
			return err
		}
	}
	require := v.actor.Require
	if r.forTenants() {
		require = v.actor.RequireInTenant
	}
	if err := require(r.role); err != nil {
		return err
	}
	if v.r.ContentLength > r.bodyBytes {
		return &http.MaxBytesError{Limit: r.bodyBytes}
	}
	// Not before: once the body is replaced, net/http waits for one that its client sends only after a 100 Continue.
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, r.bodyBytes)
	if err := v.r.ParseForm(); err != nil {
		return fault.Usage.New("the form does not read: %w", err)
	}
	if r.acts() {
		return v.once(r.handle)
	}
	return r.handle(v)
}

func (v *visit) fail(err error) {
	var (
		status  int
		message string
	)
	tooLarge, over := errors.AsType[*http.MaxBytesError](err)
	switch {
	case errors.Is(err, token.ErrUnknown) && v.r.Method == http.MethodGet:
		v.goTo("/sign-in?next=" + url.QueryEscape(v.r.URL.RequestURI()))
		return
	case errors.Is(err, token.ErrUnknown) && v.r.URL.Path == "/sign-out" && v.sentByForm():
		v.goTo("/sign-in") // an earlier submission has ended the session
		return
	case over:
		status, message = http.StatusRequestEntityTooLarge, v.pages.say("What was sent is over the limit of %s.", size(tooLarge.Limit))
	default:
		status, message = conceal.Answer(v.ctx, v.Engine.Log.With("route", v.r.Pattern), v.r.Method, err)
		message = v.Engine.Redact(message)
	}
	if v.showAs(status, "error", "", message) != nil {
		http.Error(v.w, message, status)
	}
}

// explain returns the text of an error that is shown as a part of a page.
func (v *visit) explain(err error) string { return v.Engine.Redact(conceal.Text(v.ctx, err)) }

// sentByForm reports whether a small request that serve has not read came from one of the console's forms.
func (v *visit) sentByForm() bool {
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, smallForm)
	return v.r.PostFormValue(pageIDField) != ""
}

func (v *visit) form(name string) string { return v.r.Form.Get(name) }

func (v *visit) goTo(path string) {
	v.send(&submission.Answer{Status: http.StatusSeeOther, Location: path})
}

// send writes a redirect or a page.
func (v *visit) send(answer *submission.Answer) {
	if v.answer = answer; answer.Location != "" {
		http.Redirect(v.w, v.r, answer.Location, answer.Status)
		return
	}
	if answer.Status == http.StatusServiceUnavailable {
		v.w.Header().Set("Retry-After", conceal.RetryAfter)
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(answer.Status)
	_, _ = v.w.Write(answer.Page) // an error means that the browser has gone
}

// then goes to a path, unless there is an error.
func (v *visit) then(path string, err error) error {
	if err == nil {
		v.goTo(path)
	}
	return err
}

var errNoSuchVerb = fault.NotFound.New("there is no such action")
