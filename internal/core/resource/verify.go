package resource

import (
	"context"
	"fmt"
	"slices"

	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker/engine"
)

// verify checks what has been saved, and is not yet committed, against what it refers to. It checks too the other
// resources that refer to one that changed.
func (s *Store) verify(ctx context.Context, tx *engine.Tx, documents []*document, applied []Changed) error {
	// A kind may ask another server, within a time-out of its own.
	if _, err := tx.ExecContext(ctx, `set local idle_in_transaction_session_timeout = '1min'`); err != nil {
		return err
	}
	keys := make([]string, len(documents))
	for i, doc := range documents {
		keys[i] = doc.key()
	}
	causes, err := loadCauses(ctx, tx)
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
			if err := s.verifyUsers(ctx, tx, doc, keys); err != nil {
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

func (s *Store) verifyUsers(ctx context.Context, tx *engine.Tx, doc *document, except []string) error {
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
