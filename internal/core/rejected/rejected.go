// Package rejected lets a feature list its rejected rows in `sluice rejected list`, beside those of files.
package rejected

import (
	"context"
	"strings"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/platform/paging"
)

// Source is a kind of resource that keeps the rows that it could not store.
type Source struct {
	// Kind is in lower case.
	Kind string
	// Waiting names the resources that have rejected rows. With a run's id, it names only that run's resource.
	Waiting func(ctx context.Context, actor access.Actor, runID string) ([]string, error)
	// Rows returns a page of one resource's rows.
	Rows func(ctx context.Context, actor access.Actor, name string, page paging.Request) ([]Row, error)
}

// Row is a rejected row. With --json it is printed as it is.
type Row interface {
	paging.Cursored
	Summary() Summary
}

// Summary is a row as a table shows it.
type Summary struct{ Kind, Resource, Table, Key, Action, Reason string }

// Sources are those of all features.
type Sources struct{ All []Source }

// Of returns the source that a subject such as pipeline/leads names, or nil.
func (s *Sources) Of(subject string) *Source {
	for i, source := range s.All {
		if strings.HasPrefix(strings.ToLower(subject), source.Kind+"/") {
			return &s.All[i]
		}
	}
	return nil
}
