package api

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/platform/paging"
)

// Paged is the parameters of every list. It is exported because huma reads no other embedded struct.
type Paged struct {
	After string `query:"after" doc:"The next of the page before."`
	Limit int    `query:"limit" default:"50" minimum:"1" maximum:"1000"`
}

// Request returns the page that was asked for.
func (p Paged) Request() paging.Request { return paging.Request{After: p.After, Limit: p.Limit} }

// Page is a part of a list.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty" doc:"Give this as after for the next page. The last has none."`
}

// PageOf returns an operation's items as a page, with the cursor of the next.
func PageOf[T paging.Cursored](p Paged, items []T, err error) (Page[T], error) {
	return Page[T]{items, paging.Next(p.Request(), items)}, err
}

// List is a list that is not paged.
type List[T any] struct {
	Items []T `json:"items"`
}

// ListOf returns an operation's items as a List.
func ListOf[T any](items []T, err error) (List[T], error) { return List[T]{items}, err }

// Filtered is the parameters that the lists of runs and of tasks share.
type Filtered struct {
	Paged
	Resource string    `query:"resource" doc:"kind/name"`
	Since    time.Time `query:"since"`
	Until    time.Time `query:"until"`
}

func (f Filtered) filter() runs.Filter {
	return runs.Filter{Resource: f.Resource, Since: f.Since, Until: f.Until, Request: f.Request()}
}

// ByID is the parameter of a route about one thing.
type ByID struct {
	ID string `path:"id"`
}

// ByName is the parameter of a route about one resource of a known kind.
type ByName struct {
	Name string `path:"name"`
}

// WithID adapts an operation that takes an id to a route whose input is ByID.
func WithID[O any](operation func(context.Context, access.Actor, string) (O, error)) func(context.Context, access.Actor, *ByID) (O, error) {
	return func(ctx context.Context, actor access.Actor, in *ByID) (O, error) {
		return operation(ctx, actor, in.ID)
	}
}
