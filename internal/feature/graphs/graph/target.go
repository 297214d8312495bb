package graph

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/core/connection"
)

// Target holds graphs. The package graphtest says what every one must do.
type Target interface {
	// Write applies all of a batch or none, and may be repeated.
	Write(ctx context.Context, batch Batch) error
	// Sweep deletes what the graph's batches have written, unless one with a stamp of at least before has written it again.
	Sweep(ctx context.Context, graph Graph, before int64) error
	Close(ctx context.Context) error
}

// Opener opens the target at a Connection's URL.
type Opener func(ctx context.Context, url string) (Target, error)

// The errors of Write that every target has.
var (
	ErrOvertaken  = errors.New("the target has taken a later batch")
	ErrMissingEnd = errors.New("a node at the end of an edge is missing from the target: `sluice kg rebuild` puts it back")
)

// Batch is changes to one graph, whose Stamp is the batch's. Nodes come before edges, and deleting a node deletes its edges.
type Batch struct {
	Graph Graph
	Nodes []Node
	Edges []Edge
}

// Node is an entity in a graph.
type Node struct {
	UID        string          `bun:"uid" json:"uid"`
	Code       string          `bun:"code" json:"code"`
	Name       string          `bun:"name" json:"name"`
	Properties json.RawMessage `bun:"properties" json:"properties"`
	// Gone says that it is to be deleted. Only a batch has such a one.
	Gone bool `bun:"gone" json:"gone,omitempty" hidden:"true"`
}

// Edge is a relation in a graph. Its UID follows from its code and its ends.
type Edge struct {
	UID        string          `bun:"uid" json:"uid"`
	Code       string          `bun:"code" json:"code"`
	From       string          `bun:"from_uid" json:"from_uid"`
	To         string          `bun:"to_uid" json:"to_uid"`
	Properties json.RawMessage `bun:"properties" json:"properties"`
	Gone       bool            `bun:"gone" json:"gone,omitempty"`
}

// Drivers lists those that a target's Connection may have.
func (s *Service) Drivers() []connection.Driver { return slices.Sorted(maps.Keys(s.Targets)) }

func (s *Service) open(ctx context.Context, name string) (Target, error) {
	if name == "" {
		return Tables{s.Engine.DB}, nil
	}
	spec, err := connection.Find(ctx, s.Engine.DB, name, s.Drivers()...)
	if err != nil {
		return nil, err
	}
	url, err := s.Connections.URL(ctx, s.Engine.DB, name, spec.Driver)
	if err != nil {
		return nil, err
	}
	return s.Targets[spec.Driver](ctx, url)
}
