package resource

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker/engine"
)

// verify checks the saved but uncommitted documents against what they refer to. It also checks the other resources that refer to a
// changed one.
func (s *Store) verify(ctx context.Context, tx *engine.Tx, documents []*document, applied []Changed) error {
	// A kind may ask another server, within a time-out of its own.
	if _, err := tx.ExecContext(ctx, `set local idle_in_transaction_session_timeout = '1min'`); err != nil {
		return err
	}
	keys := make([]string, len(documents))
	for i, doc := range documents {
		keys[i] = doc.key()
	}
	causes, err := loadTriggerGraph(ctx, tx)
	if err != nil {
		return err
	}
	var problems Problems
	for i, doc := range documents {
		resource, err := live(ctx, tx, doc.key())
		if err != nil {
			return err
		}
		if err := doc.bound.verify(ctx, tx, resource, doc.checker); err != nil {
			return fmt.Errorf("%s: %w", doc.key(), err)
		}
		if applied[i].Next, err = doc.verifySchedule(ctx, tx); err != nil {
			return fmt.Errorf("%s: %w", doc.key(), err)
		}
		if err := doc.verifyWorkers(ctx, tx); err != nil {
			return err
		}
		if applied[i].Change != Unchanged {
			causes.refuseCycle(doc)
		}
		if applied[i].Change == Updated && len(doc.checker.problems) == 0 {
			if err := s.verifyDependents(ctx, tx, doc, keys); err != nil {
				return err
			}
		}
		applied[i].Warnings = doc.checker.warnings
		problems = slices.Concat(problems, doc.checker.problems)
	}
	if len(problems) > 0 {
		return fault.Invalid.New("%w", problems)
	}
	return nil
}

func (d *document) verifyWorkers(ctx context.Context, tx *engine.Tx) error {
	label := d.bound.runnable().Policy.Workers
	if label == "" {
		return nil
	}
	alive, err := tx.HasWorker(ctx, label)
	if err == nil && !alive {
		d.checker.Warn("no worker with the label %s is alive: its work waits for `sluice worker --label %[1]s`", label)
	}
	return err
}

func (s *Store) verifyDependents(ctx context.Context, tx *engine.Tx, doc *document, except []string) error {
	var users []*models.Resource
	err := tx.NewSelect().Model(&users).Order("key").
		Where("? = any (refs) and delete_datetime is null and key <> all (?::text[])", doc.key(), pgdialect.Array(except)).Scan(ctx)
	if err != nil {
		return err
	}
	for _, user := range users {
		b, err := s.bind(user)
		if err != nil {
			return err
		}
		c := &Checker{store: s}
		if err := b.verify(ctx, tx, user, c); err != nil {
			return fmt.Errorf("%s: %w", user.Ref(), err)
		}
		for _, problem := range c.problems {
			doc.checker.problemAt("name", "this would break %s, at %s: %s", user.Ref(), problem.Field, problem.Message)
		}
	}
	return nil
}

// triggerGraph maps a resource's key to the resources that its runs trigger: those that it starts, and those that follow it.
type triggerGraph map[string][]string

func loadTriggerGraph(ctx context.Context, tx bun.IDB) (triggerGraph, error) {
	var linked []models.Resource
	err := tx.NewSelect().Model(&linked).Column("key", "starts", "follows").
		Where("delete_datetime is null and (starts <> '{}' or follows <> '{}')").Order("key").Scan(ctx)
	c := triggerGraph{}
	for _, r := range linked {
		c[r.Key] = append(c[r.Key], r.Starts...)
		for _, leader := range r.Follows {
			c[leader] = append(c[leader], r.Key)
		}
	}
	return c, err
}

// refuseCycle reports the first field of a document through which its runs would trigger themselves.
func (c triggerGraph) refuseCycle(doc *document) {
	for _, ref := range doc.checker.references {
		from, to := doc.key(), ref.key()
		if ref.link == linkFollows {
			from, to = to, from
		}
		if ref.link == linkNames {
			continue
		}
		if back := Path(c, to, from); back != nil {
			doc.checker.Problem(ref.field, "this makes a cycle, in which each leads to the next: %s → %s", from, strings.Join(back, " → "))
			return
		}
	}
}

// Path returns a shortest path along the edges, including both ends, or nil if there is none.
func Path(edges map[string][]string, from, to string) []string {
	reachedBy := map[string]string{from: ""}
	for queue := []string{from}; len(queue) > 0; queue = queue[1:] {
		if queue[0] == to {
			path := []string{to}
			for at := to; at != from; at = reachedBy[at] {
				path = append(path, reachedBy[at])
			}
			slices.Reverse(path)
			return path
		}
		for _, next := range edges[queue[0]] {
			if _, reached := reachedBy[next]; !reached {
				reachedBy[next], queue = queue[0], append(queue, next)
			}
		}
	}
	return nil
}
