// Package graph keeps each tenant's graph, in its target, equal to the confirm rows that are PUBLISHED.
//
// Whoever changes a confirm row holds its graph's lock, makes the row PENDING and calls [Graph.Sync]. A graph's syncs run
// one at a time. Each claims a batch as SYNCING, nodes before edges, writes it to the target, and marks as SYNCED or FAILED
// those rows that are still SYNCING. Batches have rising stamps, and a target refuses one that is older than its last, so a
// frozen worker that wakes changes nothing.
package graph

import (
	"context"
	"database/sql"
	"errors"
	"regexp"
	"strings"
	"sync"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

// With the engine's backoff, a sync waits a week for its target.
const syncRetries = 1000

// SyncTask is the type of the task that syncs the graph with that id.
const SyncTask = worker.Type[string](handlers.GraphSync)

// CodeRule says what IsCode takes.
const CodeRule = "up to 64 letters, digits, _ and -, the first a letter"

var code = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\pL[\pL\pN_-]{0,63}$`) }) // which takes milliseconds

// IsCode reports whether a text may be the code of a node or an edge. A target may write such a one into a statement.
func IsCode(text string) bool { return code().MatchString(text) }

// Service has the operations and the task of this package.
type Service struct {
	Engine      *engine.Engine
	Connections *connection.Service
	Targets     map[connection.Driver]Opener
}

// Graph is one tenant's graph in one target.
type Graph struct {
	bun.BaseModel `bun:"table:sluice.kg_graph" json:"-"`

	ID     string `bun:"id,pk" json:"id"`
	Tenant string `bun:"tenant" json:"tenant"`
	// Target is a Connection, or "" for Sluice's own database.
	Target      string `bun:"target" json:"target,omitempty"`
	Stamp       int64  `bun:"stamp" json:"-"`
	SweepBefore int64  `bun:"sweep_before,nullzero" json:"-"`
	// Installation tells this graph from one with the same ID in a target that installations share. Only the syncer sets it.
	Installation string `bun:"-" json:"-"`
}

// Ensure returns the id of a tenant's graph in a target.
func Ensure(ctx context.Context, tx bun.IDB, tenant access.Tenant, target string) (string, error) {
	g := &Graph{Tenant: tenant.String(), Target: strings.ToLower(target)}
	g.ID = strings.TrimSuffix(g.Tenant+"/"+g.Target, "/")
	// The condition spares a wait for whoever has updated the row.
	_, err := tx.ExecContext(ctx, `
		insert into sluice.kg_graph (id, tenant, target) select ?0, ?1, ?2 where not exists (select from sluice.kg_graph where id = ?0)
		on conflict do nothing`, g.ID, g.Tenant, g.Target)
	return g.ID, err
}

// Lock must come before any change to a graph's confirm rows, and before the lock of an extraction.
func Lock(ctx context.Context, tx bun.IDB, id string) (*Graph, error) {
	g := &Graph{ID: id}
	return g, tx.NewSelect().Model(g).WherePK().For("no key update").Scan(ctx)
}

// ByIndex has the rest of a transaction find rows by their indexes. Statistics are no guide here: the rows in question
// have most often just been written.
func ByIndex(ctx context.Context, tx bun.IDB) error {
	_, err := tx.ExecContext(ctx, `set local enable_seqscan = off; set local enable_bitmapscan = off; set local work_mem = '64MB'`)
	return err
}

func (g *Graph) resource() string { return "graph/" + g.ID }

func (g *Graph) audit(ctx context.Context, tx bun.IDB, actor access.Actor, action, detail string) error {
	return actor.AuditDetail(ctx, tx, action, "kg_graph/"+g.ID, detail)
}

// Sync returns a run that will see what the caller, who holds the lock, has changed.
func (g *Graph) Sync(ctx context.Context, tx *engine.Tx, actor access.Actor) (*models.Run, error) {
	run := &models.Run{}
	err := tx.NewSelect().Model(run).Where("lane = ? and status = 'queued'", g.resource()).Limit(1).For("no key update").Scan(ctx)
	if errors.Is(err, sql.ErrNoRows) {
		task := SyncTask.Request(g.ID, worker.WithSummary(g.ID), worker.WithRetry(worker.Retry{Max: syncRetries}))
		run, err = tx.StartRun(ctx, engine.RunRequest{
			Resource: g.resource(), Lane: g.resource(), Trigger: models.Manual, Actor: actor.Name, Tasks: []worker.Request{task},
		})
	}
	if err != nil {
		return nil, err
	}
	// One that waits to try again is ahead of it in the lane.
	var ahead []string
	err = tx.NewRaw(`select id from sluice.task where run_id = (select id from sluice.run where lane = ? and status = 'running') and status = 'ERROR'`,
		g.resource()).Scan(ctx, &ahead)
	if err == nil && len(ahead) > 0 {
		_, err = tx.RetryNow(ctx, ahead[0])
	}
	return run, err
}
