package resource

import (
	"context"
	"strings"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/models"
)

// The kinds of place that are no resource.
const (
	TablePlace      = "table"
	RepositoryPlace = "repository"
)

// Place is where data is, or passes: a table, a repository or a resource.
type Place struct {
	Kind string
	// Connection is a table's, and "" for Sluice's own database.
	Connection string
	Name       string
}

// Table returns the place of a table on a Connection.
func Table(connection, name string) Place {
	return Place{TablePlace, strings.ToLower(connection), name}
}

// Named returns the place of a resource or a repository.
func Named(kind, name string) Place { return Place{Kind: strings.ToLower(kind), Name: name} }

// Trace is what a resource does with data.
type Trace struct {
	Moves []Move
	SQL   []SQL
}

// Move takes data from some places to others.
type Move struct{ From, To []Place }

// SQL is a user's SQL, which lineage parses to find its moves.
type SQL struct {
	Connection, Text string
	// Script says that it is read as one, and not as one statement with :names.
	Script bool
	// Move has where its values come from, and where its rows go.
	Move
}

// Traced is a resource with its trace.
type Traced struct {
	*models.Resource
	Trace
}

// Traces returns every live resource with its trace.
func (s *Store) Traces(ctx context.Context, actor access.Actor) ([]Traced, error) {
	resources, err := s.List(ctx, actor, Filter{})
	traces := make([]Traced, len(resources))
	for i, r := range resources {
		b, err := s.bind(r)
		if err != nil {
			return nil, err
		}
		if traces[i].Resource = r; b.trace != nil {
			if traces[i].Trace, err = b.trace(ctx, s.DB, r); err != nil {
				return nil, err
			}
		}
	}
	return traces, err
}
