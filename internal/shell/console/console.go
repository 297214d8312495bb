// Package console is the frame of the web console, with the pages of the core. A feature adds its own as a [Section].
// Pages are rendered on the server, over the same operations as the command line.
//
// Every asset is embedded. Users' text reaches a page only through html/template. Scripts only refresh parts of
// a page, and write no text of their own.
package console

import (
	"bytes"
	"embed"
	"io/fs"
	"log/slog"
	"net/http"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/conceal"
	"github.com/sluice/sluice/internal/core/notice"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/core/token"
	"github.com/sluice/sluice/internal/platform/fault"
)

//go:embed assets phrases.json templates starters.yaml
var files embed.FS

// anybody is the role of a route that needs no sign-in.
const anybody access.Role = 0

// The most that a form may send. A large form has room for a resource file.
const (
	SmallFormBytes = 16 << 10
	LargeFormBytes = 3*resource.MaxFileBytes + SmallFormBytes // a byte may take three in a form
)

// Config is what the frame needs.
type Config struct {
	DB  *bun.DB
	Log *slog.Logger
	// Redact hides secrets in an error's text.
	Redact    func(string) string
	Tokens    *token.Service
	Runs      *runs.Service
	Resources *resource.Store
	Notices   *notice.Service
}

// Console is the frame together with its sections.
type Console struct {
	Config
	sections []Section
	menu     menu
}

// New returns a console that has the pages for signing in, runs, tasks, resources and the inbox, and those of sections.
func New(config Config, sections ...Section) *Console {
	c := &Console{Config: config, sections: append([]Section{coreSection()}, sections...)}
	for _, section := range c.sections {
		c.menu = append(c.menu, section.Menu...)
	}
	c.menu.sort()
	return c
}

func coreSection() Section {
	const viewer, operator = access.Viewer, access.Operator
	return Section{
		Files: files, Tones: tones,
		Routes: []Route{
			Get("/sign-in", anybody, signInPage),
			Post("/sign-in", anybody, SmallFormBytes, signIn).Repeatable(),
			Post("/sign-out", viewer, SmallFormBytes, signOut).Repeatable().ForTenants(),
			Post("/preferences", viewer, SmallFormBytes, setPreferences).Repeatable().ForTenants(),

			Post("/queue/{verb}", operator, SmallFormBytes, queueAction),
			Get("/runs", viewer, runsPage),
			Post("/runs", operator, SmallFormBytes, startRun),
			Get("/runs/{id}", viewer, runPage),
			Get("/runs/{id}/logs", viewer, logsPage),
			Post("/runs/{id}/{verb}", operator, SmallFormBytes, runAction),
			Get("/tasks", viewer, tasksPage),
			Get("/tasks/{id}", viewer, taskPage),
			Post("/tasks/{id}/{verb}", operator, SmallFormBytes, taskAction),

			Get("/resources", viewer, resourcesPage),
			Get("/new-resource", operator, newResourcePage),
			Post("/resources", operator, LargeFormBytes, applyResource),
			Get("/resources/{kind}/{name}", viewer, resourcePage),
			Post("/resources/{kind}/{name}/{verb}", operator, SmallFormBytes, resourceAction),
			Get("/inbox", viewer, inboxPage),
			Post("/inbox/read", operator, SmallFormBytes, markRead),
		},
		Menu: []MenuEntry{
			{Group: WorkMenu, Order: 10, Path: "/runs", Title: "Runs"},
			{Group: WorkMenu, Order: 20, Path: "/tasks", Title: "Tasks"},
			{Group: WorkMenu, Order: 40, Path: "/resources", Title: "Resources", Also: []string{"/new-resource"}},
			{Group: SystemMenu, Order: 20, Path: "/queues/", Title: "Redis queues"},
		},
	}
}

func (c *Console) routes() (all []Route) {
	for _, section := range c.sections {
		all = append(all, section.Routes...)
	}
	return all
}

// Patterns lists the console's routes, so that a test can walk them all.
func (c *Console) Patterns() (patterns []string) {
	for _, r := range c.routes() {
		patterns = append(patterns, r.pattern)
	}
	return patterns
}

// eachFile calls use with every file of every section that matches a pattern.
func (c *Console) eachFile(pattern string, use func(name string, content []byte)) {
	for _, section := range c.sections {
		if section.Files == nil {
			continue
		}
		names, _ := fs.Glob(section.Files, pattern) // the patterns are constants, and what is embedded always reads
		for _, name := range names {
			content, _ := fs.ReadFile(section.Files, name)
			use(name, content)
		}
	}
}

// Handler serves the console.
func (c *Console) Handler() http.Handler {
	mux, languages := http.NewServeMux(), c.newLocales()
	assets := map[string][]byte{}
	c.eachFile("assets/*", func(name string, content []byte) { assets["/"+name] = append(assets["/"+name], content...) })
	mux.HandleFunc("GET /assets/{file}", func(w http.ResponseWriter, r *http.Request) {
		if content, found := assets[r.URL.Path]; found {
			http.ServeContent(w, r, r.URL.Path, time.Time{}, bytes.NewReader(content))
		} else {
			http.NotFound(w, r)
		}
	})
	missing := Route{pattern: "/", role: access.Viewer, repeatable: true, handle: func(*Visit) error { return fault.NotFound.New("there is no such page") }}
	for _, each := range append(c.routes(), missing) {
		mux.HandleFunc(each.pattern, func(w http.ResponseWriter, r *http.Request) {
			v := &Visit{Console: c, Context: r.Context(), Writer: w, Request: r, Locale: languages.of(r)}
			if err := v.serve(each); err != nil {
				v.fail(err)
			}
		})
	}
	return mux
}

// ErrorText returns the text of an error that is shown as a part of a page.
func (v *Visit) ErrorText(err error) string { return v.Redact(conceal.Text(v.Context, err)) }
