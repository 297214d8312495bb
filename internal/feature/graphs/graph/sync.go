package graph

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/installation"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

const (
	maxBatchRows  = 5000
	maxBatchBytes = 8 << 20
	writeTimeout  = 5 * time.Minute
)

// needsSync matches the confirm rows that have not reached the target, and is the condition of their partial indexes. Syncs run one at a
// time, so a row that is SYNCING when a batch is claimed was left by a dead worker or by a parked attempt.
const needsSync = `sync_status <> 'SYNCED' and (status <> 'CONFIRMED' or projected)`

// nextStamp follows the clock, so that stamps still rise after the database has been restored from a backup.
const nextStamp = `greatest(stamp + 1, (extract(epoch from clock_timestamp()) * 1e6)::int8)`

const claimBatchSQL = `
	update ?0 set sync_status = 'SYNCING', projected = projected or status = 'PUBLISHED' where uid = any (array(
		select uid from (
			select uid, sum(length(properties::text)) over (rows between unbounded preceding and 1 preceding) as before
			from (select uid, properties from ?0 where graph = ?1 and ` + needsSync + ` limit ?2) first) sized
		where coalesce(before, 0) < ?3))
	returning uid, code, properties, status <> 'PUBLISHED' as gone, ?4`

// syncer is one attempt at a sync.
type syncer struct {
	*Service
	task   worker.Task
	id     string
	target Target // nil until there is something to write
	// synced counts the rows that have reached the target. It is the checkpoint, so only real progress resets the task's retries.
	synced int
}

// Sync is the handler of SyncTask. It writes batches to a graph's target until the target is up to date.
func (s *Service) Sync(ctx context.Context, task worker.Task, id string) error {
	y := &syncer{Service: s, task: task, id: id}
	defer func() {
		if y.target != nil {
			_ = y.target.Close(ctx) // every write has been acknowledged
		}
	}()
	err := task.Resume(&y.synced)
	for more := true; more && err == nil; {
		more, err = y.runOnce(ctx)
	}
	return err
}

func (y *syncer) runOnce(ctx context.Context) (more bool, err error) {
	batch, err := y.claim(ctx)
	if err != nil {
		return false, err
	}
	switch g := batch.Graph; {
	case len(batch.Nodes)+len(batch.Edges) > 0:
		return true, waitOnTarget(ctx, g, func() error {
			failure := y.callTarget(ctx, g, func(ctx context.Context) error { return y.target.Write(ctx, batch) })
			return cmp.Or(y.recordBatch(ctx, batch, failure), failure)
		})
	case g.SweepBefore != 0:
		return true, waitOnTarget(ctx, g, func() error {
			failure := y.callTarget(ctx, g, func(ctx context.Context) error { return y.target.Sweep(ctx, g, g.SweepBefore) })
			return cmp.Or(y.recordSweep(ctx, g, failure), failure)
		})
	}
	return false, nil
}

// waitOnTarget frees the task's slot during write, unless the target is Sluice's own database.
func waitOnTarget(ctx context.Context, g Graph, write func() error) error {
	if g.Target == "" {
		return write()
	}
	return engine.WaitOn(ctx, "connection/"+g.Target, write)
}

func (y *syncer) callTarget(ctx context.Context, g Graph, call func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	if y.target == nil {
		y.target, err = y.open(ctx, g.Target)
	}
	if err == nil {
		err = call(ctx)
	}
	if err != nil && g.Target != "" {
		return fmt.Errorf("connection/%s: %w", g.Target, err)
	}
	return err
}

func (y *syncer) claim(ctx context.Context) (batch Batch, err error) {
	err = y.task.Checkpoint(ctx, y.synced, func(ctx context.Context, tx worker.Tx) error {
		err := tx.NewRaw(`update sluice.kg_graph set stamp = `+nextStamp+` where id = ? returning *`, y.id).Scan(ctx, &batch.Graph)
		if err == nil {
			batch.Graph.Installation, err = installation.ID(ctx, tx)
		}
		if err == nil {
			err = PreferIndexes(ctx, tx)
		}
		if err == nil {
			err = tx.NewRaw(claimBatchSQL, nodeTable, y.id, maxBatchRows, maxBatchBytes, bun.Safe("name")).Scan(ctx, &batch.Nodes)
		}
		if err == nil && len(batch.Nodes) == 0 {
			err = tx.NewRaw(claimBatchSQL, edgeTable, y.id, maxBatchRows, maxBatchBytes, bun.Safe("from_uid, to_uid")).Scan(ctx, &batch.Edges)
		}
		return err
	})
	return batch, err
}

// recordBatch marks a batch's rows as SYNCED or FAILED. It skips the rows that have changed meanwhile, which are PENDING again.
func (y *syncer) recordBatch(ctx context.Context, batch Batch, failure error) error {
	table, noun, uids, deleted := nodeTable, "nodes", []string{}, 0
	note := func(uid string, gone bool) {
		if uids = append(uids, uid); gone {
			deleted++
		}
	}
	for _, node := range batch.Nodes {
		note(node.UID, node.Gone)
	}
	for _, edge := range batch.Edges {
		table, noun = edgeTable, "edges"
		note(edge.UID, edge.Gone)
	}
	outcome, detail := `sync_status = 'FAILED'`, fmt.Sprintf("FAILED: %d %s: %s", len(uids), noun, failure)
	if failure == nil {
		outcome, detail = `sync_status = 'SYNCED', projected = status = 'PUBLISHED'`, fmt.Sprintf("SYNCED: %s: %d merged, %d deleted", noun, len(uids)-deleted, deleted)
		y.synced += len(uids)
	}
	return y.record(ctx, detail, func(ctx context.Context, tx worker.Tx) error {
		if failure == nil {
			tx.Count(noun, int64(len(uids)))
		}
		_, err := tx.ExecContext(ctx, `update ? set `+outcome+` where uid = any (?::uuid[]) and sync_status = 'SYNCING'`, table, pgdialect.Array(uids))
		return err
	})
}

func (y *syncer) recordSweep(ctx context.Context, g Graph, failure error) error {
	detail := "SYNCED: the rebuild is done"
	if failure != nil {
		detail = "FAILED: the end of the rebuild: " + failure.Error()
	}
	return y.record(ctx, detail, func(ctx context.Context, tx worker.Tx) error {
		_, err := tx.ExecContext(ctx, `update sluice.kg_graph set sweep_before = null where id = ? and sweep_before = ? and ?`, g.ID, g.SweepBefore, failure == nil)
		return err
	})
}

// record commits the outcome of a call to the target, together with its entry in the audit log.
func (y *syncer) record(ctx context.Context, detail string, write func(context.Context, worker.Tx) error) error {
	return y.task.Checkpoint(ctx, y.synced, func(ctx context.Context, tx worker.Tx) error {
		g, err := Lock(ctx, tx, y.id)
		if err == nil {
			err = PreferIndexes(ctx, tx)
		}
		if err == nil {
			err = write(ctx, tx)
		}
		if err != nil {
			return err
		}
		return g.audit(ctx, tx, access.Actor{Name: "syncer", Tenant: access.Tenant(g.Tenant)}, "sync", y.Redact(detail))
	})
}

const nodeTable, edgeTable = bun.Ident("sluice.kg_entity_confirm"), bun.Ident("sluice.kg_relation_confirm")
