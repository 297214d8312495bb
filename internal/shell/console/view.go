package console

import (
	"bytes"
	"net/http"
	"net/url"
	"strings"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/submission"
	"github.com/sluice/sluice/internal/platform/paging"
)

const pageRows = 50

// view is what every template is given. Data is the page's own.
type view struct {
	Title    string
	Actor    access.Actor
	Language string
	Theme    string
	URL      *url.URL
	// Back is where to return to after a change of language or theme.
	Back string
	// Unread counts the inbox's notices.
	Unread int
	Data   any

	resources *resource.Store
}

func (w view) Operator() bool { return w.Actor.Role >= access.Operator }
func (w view) Admin() bool    { return w.Actor.Role >= access.Admin }

// Guest reports whether the user's tenant has its graph and nothing else.
func (w view) Guest() bool { return w.Actor.Tenant.Guest() }

// Writes reports whether to offer the controls that change a kind of resource.
func (w view) Writes(kind string) bool { return w.resources.Writable(w.Actor, kind) }

// Query is a parameter of the page's address.
func (w view) Query(name string) string { return w.URL.Query().Get(name) }

// Filtered reports whether the address has any.
func (w view) Filtered() bool {
	for _, values := range w.URL.Query() {
		if values[0] != "" {
			return true
		}
	}
	return false
}

// With is the page's address with one parameter changed, and back at the first page unless that is the one.
func (w view) With(name, value string) string {
	query := w.URL.Query()
	query.Del("after")
	if query.Set(name, value); value == "" {
		query.Del(name)
	}
	return strings.TrimSuffix(w.URL.EscapedPath()+"?"+query.Encode(), "?")
}

// Section is the entry of the menu that the page is under.
func (w view) Section() string {
	first, rest, _ := strings.Cut(w.URL.Path[1:], "/")
	switch first {
	case "graph":
		if second, _, _ := strings.Cut(rest, "/"); second == "nodes" || second == "trail" {
			return "graph/" + second
		}
	case "new-audience", "builder":
		return "audiences"
	case "new-job":
		return "jobs"
	case "new-company":
		return "companies"
	case "retract":
		return "files"
	case "new-resource":
		return "resources"
	}
	return first
}

func (v *visit) show(page, title string, data any) error {
	return v.showAs(http.StatusOK, page, title, data)
}

// showAs renders all of a page before it sends any, so that a failure can still be told.
func (v *visit) showAs(status int, page, title string, data any) error {
	var html bytes.Buffer
	back := "/"
	if v.r.Method == http.MethodGet {
		back = v.r.URL.RequestURI()
	}
	unread, _ := v.Notices.Unread(v.ctx, v.actor) // a page can do without it, as the one that says why must
	err := v.pages.templates().ExecuteTemplate(&html, page, view{
		Title: title, Actor: v.actor, Language: v.pages.language, Theme: preference(v.r, "theme"), URL: v.r.URL, Back: back, Unread: unread, Data: data,
		resources: v.Resources,
	})
	if err != nil {
		return err
	}
	v.send(&submission.Answer{Status: status, Page: withPageID(html.Bytes())})
	return nil
}

// list is a page of rows.
type list[T any] struct {
	Rows []T
	Next string
}

func (v *visit) page() paging.Request { return paging.Request{After: v.form("after"), Limit: pageRows} }

func listOf[T paging.Cursored](v *visit, rows []T) list[T] {
	return list[T]{rows, paging.Next(v.page(), rows)}
}

// showList shows a page that is a list and no more.
func showList[T paging.Cursored](v *visit, page, title string, rows []T, err error) error {
	if err != nil {
		return err
	}
	return v.show(page, v.pages.say(title), listOf(v, rows))
}
