package console

import (
	"bytes"
	"net/http"
	"net/url"
	"strings"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/submission"
	"github.com/sluice/sluice/internal/platform/paging"
)

// RowsPerPage is how many rows a page of a list has.
const RowsPerPage = 50

// View is what every template is given. Data is the page's own.
type View struct {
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

	// Visit is for the functions of sections that read the database.
	Visit *Visit
}

// Operator reports whether the user has at least the operator role.
func (w View) Operator() bool { return w.Actor.Role >= access.Operator }

// Admin reports whether the user has the admin role.
func (w View) Admin() bool { return w.Actor.Role >= access.Admin }

// Guest reports whether the user belongs to a guest tenant, which sees only the routes that are ForTenants.
func (w View) Guest() bool { return w.Actor.Tenant.Guest() }

// Writes reports whether to offer the controls that change a kind of resource.
func (w View) Writes(kind string) bool { return w.Visit.Resources.Writable(w.Actor, kind) }

// Query returns a parameter of the page's URL.
func (w View) Query(name string) string { return w.URL.Query().Get(name) }

// Filtered reports whether any parameter of the page's URL has a value.
func (w View) Filtered() bool {
	for _, values := range w.URL.Query() {
		if values[0] != "" {
			return true
		}
	}
	return false
}

// With returns the page's URL with one parameter changed. It leads to the first page of a list, unless that parameter is the cursor.
func (w View) With(name, value string) string {
	query := w.URL.Query()
	query.Del("after")
	if query.Set(name, value); value == "" {
		query.Del(name)
	}
	return strings.TrimSuffix(w.URL.EscapedPath()+"?"+query.Encode(), "?")
}

// Menu is the entries that the user sees.
func (w View) Menu() []MenuEntry { return w.Visit.menu.visibleTo(w.Actor) }

// Current is the path of the menu's entry that the page is under.
func (w View) Current() string { return w.Visit.menu.current(w.URL.Path) }

// Show answers with the template named page.
func (v *Visit) Show(page, title string, data any) error {
	return v.ShowWithStatus(http.StatusOK, page, title, data)
}

// ShowWithStatus is Show with an HTTP status. It renders the whole page before it sends any, so that a failure can still be reported.
func (v *Visit) ShowWithStatus(status int, page, title string, data any) error {
	var html bytes.Buffer
	back := "/"
	if v.Request.Method == http.MethodGet {
		back = v.Request.URL.RequestURI()
	}
	unread, _ := v.Notices.Unread(v.Context, v.Actor) // the page that reports a database error must render without it
	err := v.Locale.templates().ExecuteTemplate(&html, page, View{
		Title: title, Actor: v.Actor, Language: v.Locale.language, Theme: preference(v.Request, "theme"), URL: v.Request.URL, Back: back, Unread: unread, Data: data,
		Visit: v,
	})
	if err != nil {
		return err
	}
	v.send(&submission.Answer{Status: status, Page: withPageID(html.Bytes())})
	return nil
}

// List is a page of rows.
type List[T any] struct {
	Rows []T
	Next string
}

// Paging returns the page of a list that the request asks for.
func (v *Visit) Paging() paging.Request {
	return paging.Request{After: v.Form("after"), Limit: RowsPerPage}
}

// ListOf returns rows as a page of a list, with the cursor of the next.
func ListOf[T paging.Cursored](v *Visit, rows []T) List[T] {
	return List[T]{rows, paging.Next(v.Paging(), rows)}
}

// ShowList shows a page whose data is only a list. It returns err if there is one.
func ShowList[T paging.Cursored](v *Visit, page, title string, rows []T, err error) error {
	if err != nil {
		return err
	}
	return v.Show(page, v.Say(title), ListOf(v, rows))
}
