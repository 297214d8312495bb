package postgres

import (
	"context"
	"slices"
	"sync"

	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/platform/connect"
)

// given remembers the latest transactions that the log has given. One is there before queries can see it: for a moment, or
// for as long as it waits for a standby.
type given struct {
	mu     sync.Mutex
	ids    [1 << 14]uint32
	newest uint32
}

func (g *given) add(id uint32) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ids[int(id)%len(g.ids)] = id; g.newest == 0 || pipeline.Precedes(g.newest, id) {
		g.newest = id
	}
}

// hidden returns those that a snapshot cannot see.
func (g *given) hidden(m pipeline.Mark) []uint32 {
	g.mu.Lock()
	defer g.mu.Unlock()
	ids := slices.DeleteFunc(m.Open, func(id uint32) bool { return g.ids[int(id)%len(g.ids)] != id })
	for id := m.Horizon; g.newest != 0 && !pipeline.Precedes(g.newest, id); id++ {
		if g.ids[int(id)%len(g.ids)] == id {
			ids = append(ids, id)
		}
	}
	return ids
}

func (s *source) Fetch(ctx context.Context, from pipeline.Selection, keys [][]string, each func([]byte) error) error {
	conn, err := s.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	mark, err := visible(ctx, conn.Conn())
	if hidden := s.given.hidden(mark); err == nil && len(hidden) > 0 {
		err = until(ctx, func() (bool, error) {
			mark, err := visible(ctx, conn.Conn())
			return !slices.ContainsFunc(s.given.hidden(mark), func(id uint32) bool { return slices.Contains(hidden, id) }), err
		})
	}
	if err != nil {
		return err
	}
	wanted := list(keys, func(key []string) string { return "(" + list(key, connect.QuoteText) + ")" })
	return copyOut(ctx, conn.Conn(), from, "("+connect.QuoteNames(from.Shape.Key)+") in ("+wanted+")", each)
}
