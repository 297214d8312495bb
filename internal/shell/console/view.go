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

func (w View) Operator() bool { return w.Actor.Role >= access.Operator }
func (w View) Admin() bool    { return w.Actor.Role >= access.Admin }

// Guest reports whether the user's tenant has its graph and nothing else.
func (w View) Guest() bool { return w.Actor.Tenant.Guest() }

// Writes reports whether to offer the controls that change a kind of resource.
func (w View) Writes(kind string) bool { return w.Visit.Resources.Writable(w.Actor, kind) }

// Query is a parameter of the page's address.
func (w View) Query(name string) string { return w.URL.Query().Get(name) }

// Filtered reports whether the address has any.
func (w View) Filtered() bool {
	for _, values := range w.URL.Query() {
		if values[0] != "" {
			return true
		}
	}
	return false
}

// With is the page's address with one parameter changed, and back at the first page unless that is the one.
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

func (v *Visit) Show(page, title string, data any) error {
	return v.ShowWithStatus(http.StatusOK, page, title, data)
}

// ShowWithStatus renders all of a page before it sends any, so that a failure can still be told.
func (v *Visit) ShowWithStatus(status int, page, title string, data any) error {
	var html bytes.Buffer
	back := "/"
	if v.Request.Method == http.MethodGet {
		back = v.Request.URL.RequestURI()
	}
	unread, _ := v.Notices.Unread(v.Context, v.Actor) // a page can do without it, as the one that says why must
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

func (v *Visit) Paging() paging.Request {
	return paging.Request{After: v.Form("after"), Limit: RowsPerPage}
}

func ListOf[T paging.Cursored](v *Visit, rows []T) List[T] {
	return List[T]{rows, paging.Next(v.Paging(), rows)}
}

// ShowList shows a page that is a list and no more.
func ShowList[T paging.Cursored](v *Visit, page, title string, rows []T, err error) error {
	if err != nil {
		return err
	}
	return v.Show(page, v.Say(title), ListOf(v, rows))
}
