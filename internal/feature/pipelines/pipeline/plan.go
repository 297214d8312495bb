package pipeline

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/platform/fault"
)

// loadState ends the session of any earlier attempt, and loads the last report and the savepoint.
func (a *attempt) loadState(ctx context.Context) error {
	if err := a.loadReport(ctx); err != nil {
		return err
	}
	if err := a.target.evict(ctx); err != nil {
		return err
	}
	head, saved, err := a.target.load(ctx)
	a.head, a.feeds = head, feedsOf(&a.Spec, saved)
	return err
}

// prepare checks the source, and then makes the target ready in one transaction. So what is refused has written nothing.
func (a *attempt) prepare(ctx context.Context) error {
	if err := a.loadState(ctx); err != nil {
		return err
	}
	fresh, err := a.plan(ctx)
	if err != nil {
		return err
	}
	if a.Route.Slot != "" {
		if err := a.source.CheckLog(ctx, a.subscription()); err != nil {
			return wrap("the source", err)
		}
		cost, err := costOf(ctx, a.source)
		if err != nil {
			return err
		}
		for _, warning := range cost.Warnings {
			a.task.Log().WarnContext(ctx, warning)
		}
	}
	if err := a.target.beginFirst(ctx); err != nil {
		return a.explainPrivileges(err)
	}
	if err := a.dropRemovedFeeds(ctx); err != nil {
		return err
	}
	replaced := slices.DeleteFunc(slices.Clone(a.feeds), func(f *feed) bool { return f.keeps() || f.logged() && (fresh[f] == 0 || !f.Copying) })
	for _, f := range a.feeds {
		if err := a.prepareTable(ctx, f, fresh[f], replaced); err != nil {
			return wrap(f.String(), err)
		}
	}
	if err := a.flush(ctx); err != nil {
		return err
	}
	if err := a.loadRejectedKeys(ctx); err != nil {
		return err
	}
	if err := a.markBegun(ctx); err != nil {
		return err
	}
	return a.commit(ctx)
}

func (a *attempt) explainPrivileges(err error) error {
	if fault.Transient(err) {
		return err
	}
	return fault.Forbidden.New("%w: its user needs CREATE on the schema %s, or on the database if that is to be made", err, a.Route.Schema)
}

// startKind says what a feed that starts from the source's current shape does with the rows that the target already has.
type startKind int

const (
	// keepingRows leaves those rows, unless the pipeline owns the table.
	keepingRows startKind = iota + 1
	// replacingRows treats all those rows as deleted.
	replacingRows
)

// plan describes each feed's source, and returns the feeds that start from its current shape.
func (a *attempt) plan(ctx context.Context) (fresh map[*feed]startKind, err error) {
	fresh = map[*feed]startKind{}
	resyncing := a.Resync != nil && a.head.Resynced != a.task.ID()
	restarted := a.Spec.StartAt != "" && a.Spec.StartAt != a.head.StartAt && a.Spec.StartAt != Now
	if a.head.StartAt = a.Spec.StartAt; restarted {
		a.head.Position = 0
	}
	tables := map[*feed]*targetTable{}
	for _, f := range a.feeds {
		table, err := a.target.inspect(ctx, f.to)
		switch tables[f] = table; {
		case err != nil:
			return nil, err
		case resyncing && slices.Contains(a.Resync, f.to), f.Shape != nil && f.logged() && f.Fingerprint != f.fingerprint() && a.Spec.Mode != Incremental:
			fresh[f] = replacingRows
		case f.Shape == nil, !f.logged(), f.Fingerprint != f.fingerprint(), table == nil && f.Stopped == "",
			f.Mark == nil && (f.copyingAll() || a.Spec.Mode != Incremental) && f.Stopped == "", restarted:
			fresh[f] = keepingRows
		}
		if err := a.planFeed(ctx, f, fresh[f]); err != nil {
			return nil, wrap(f.String(), err)
		}
	}
	for _, f := range a.feeds {
		if fresh[f] == 0 {
			continue
		}
		if err := f.checkColumns(a.feeds); err != nil {
			return nil, wrap(f.String(), err)
		}
	}
	if resyncing {
		a.head.Resynced = a.task.ID()
		if !slices.ContainsFunc(a.live(), func(f *feed) bool { return fresh[f] != replacingRows }) {
			a.head.Position = 0 // nothing needs the old log, which may be lost
		}
	}
	if err := a.checkDistinct(); err != nil {
		return nil, err
	}
	return fresh, a.checkNoOverlap(ctx, tables)
}

// checkDistinct refuses one table under two names: the log gives each change once.
func (a *attempt) checkDistinct() error {
	seen := map[string]*feed{}
	for _, f := range a.live() {
		if other := seen[f.Shape.ID]; other != nil {
			return fault.Invalid.New("%s and %s are the same table: a second copy needs a pipeline of its own", other, f)
		}
		seen[f.Shape.ID] = f
	}
	return nil
}

func (a *attempt) planFeed(ctx context.Context, f *feed, b startKind) (err error) {
	switch {
	case b == 0 && f.Stopped != "":
		return nil
	case b == 0:
		var lost string
		if f.now, lost, err = a.describe(ctx, f); lost != "" {
			a.stop(ctx, f, lost)
		}
		return err
	case f.from == "":
		f.now, err = a.source.DescribeQuery(ctx, f.table.Query)
	default:
		f.now, err = a.source.Describe(ctx, f.from)
	}
	if err != nil {
		return err
	}
	if f.logged() && f.now.Unfit != "" {
		return fault.Invalid.New("%s", f.now.Unfit)
	}
	copying := f.copyingAll() || b == replacingRows || a.Spec.Mode != Incremental
	replacing := f.Replacing && b == keepingRows
	err = f.adopt()
	f.Copying = f.logged() && copying
	f.Replacing = f.Copying && replacing
	return err
}

// prepareTable creates, alters or empties a feed's target table. replaced are the feeds whose rows this run replaces.
func (a *attempt) prepareTable(ctx context.Context, f *feed, b startKind, replaced []*feed) error {
	if f.Stopped != "" {
		return nil
	}
	note := ownerComment(a.Name)
	table, err := a.target.inspect(ctx, f.to)
	if err != nil {
		return err
	}
	// The table may be of an earlier life of this pipeline, and have rows that were deleted since.
	emptied := table != nil && f.Copying && (b == replacingRows || b == keepingRows && a.owns(f, table))
	// A copy that replaces its table's rows deletes them itself, unless they are in the way of a column's new type.
	emptied = emptied && (!f.Replacing || table.comment == note && retyped(f, table))
	if emptied || !f.logged() {
		if obstacle, err := a.obstacleToEmptying(ctx, f, table, replaced); err != nil {
			return err
		} else if obstacle != "" {
			return fault.Conflict.New("%s", obstacle)
		}
	}
	if err := a.eraseExcluded(ctx, f, table); err != nil {
		return err
	}
	retype := emptied && table.comment == note && !f.keeps() && !f.grouped()
	if retype {
		err = a.target.empty(ctx, f)
	} else if b != 0 && f.Copying {
		err = a.target.dropRejected(ctx, f)
	}
	if err == nil && table != nil && table.comment == note && !f.logged() && !f.keeps() && !f.grouped() && a.head.Copied != a.task.ID() && retyped(f, table) {
		retype, err = true, a.target.empty(ctx, f)
	}
	if err == nil {
		err = a.target.shapeTable(ctx, f, note, retype)
	}
	if err != nil || !emptied || retype {
		return err
	}
	if f.grouped() && table.comment == note { // rows from before it was a group
		err = a.target.exec(ctx, `delete from `+a.target.name(f.to)+` where `+shardColumn+` is null`)
	}
	a.batch.emptied = append(a.batch.emptied, f)
	return err
}

// retyped reports whether the source has given a column another type than its table has, or the table another key.
func retyped(f *feed, table *targetTable) bool {
	return table.rekeyed(f.wanted()) || slices.ContainsFunc(f.wanted().columns, func(c targetColumn) bool {
		has, there := table.column(c.Name)
		return there && has.Type != c.Type
	})
}

// dropRemovedFeeds deletes the savepoints and rejected rows of feeds that the spec does not list. If such a feed came back,
// it would have missed changes.
func (a *attempt) dropRemovedFeeds(ctx context.Context) error {
	names := []string{""}
	for _, f := range a.feeds {
		names = append(names, f.name)
	}
	batch := &pgx.Batch{}
	for _, table := range []string{savepointTable, rejectedTable} {
		batch.Queue(`delete from `+a.target.name(table)+` where pipeline = $1 and feed <> all ($2)`, a.Route.ID, names)
	}
	return wrap("the target", a.target.SendBatch(ctx, batch).Close())
}
