package postgres

import (
	"context"
	"slices"
	"sync"

	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/platform/connect"
)

// recentTransactions remembers the latest transactions that the log has delivered. The log has a transaction before queries can
// see it: for a moment, or for as long as the commit waits for a standby.
type recentTransactions struct {
	mu     sync.Mutex
	ids    [1 << 14]uint32
	newest uint32
}

func (g *recentTransactions) add(id uint32) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ids[int(id)%len(g.ids)] = id; g.newest == 0 || pipeline.Precedes(g.newest, id) {
		g.newest = id
	}
}

// hidden returns the delivered transactions that a snapshot cannot see.
func (g *recentTransactions) hidden(m pipeline.Mark) []uint32 {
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
	mark, err := currentMark(ctx, conn.Conn())
	if hidden := s.recent.hidden(mark); err == nil && len(hidden) > 0 {
		err = pollUntil(ctx, func() (bool, error) {
			mark, err := currentMark(ctx, conn.Conn())
			return !slices.ContainsFunc(s.recent.hidden(mark), func(id uint32) bool { return slices.Contains(hidden, id) }), err
		})
	}
	if err != nil {
		return err
	}
	wanted := list(keys, func(key []string) string { return "(" + list(key, connect.QuoteText) + ")" })
	return copyOut(ctx, conn.Conn(), from, "("+connect.QuoteNames(from.Shape.Key)+") in ("+wanted+")", each)
}
