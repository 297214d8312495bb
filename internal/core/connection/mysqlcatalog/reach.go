package mysqlcatalog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/core/statement"
)

// reached is a program that a statement may run, with its names looked up.
type reached struct {
	*program
	tables []*table
	writes []write
	// usesHidden is set if the program calls or writes something that the user cannot see.
	usesHidden bool
}

type write struct {
	*table
	allColumns bool
}

// through returns a phrase for a message, such as " through the trigger audit".
func (r reached) through() string {
	if r.what == "" {
		return ""
	}
	return " through " + r.what
}

// walk is the search for all that one statement reaches.
type walk struct {
	*Catalog
	reached []reached
	seen    map[visit]bool
}

// visit tells apart the ways in which a view is used: events is empty where it is only read.
type visit struct {
	*program
	events     string
	allColumns bool
}

// reach returns a statement and every program that it may run, the statement first.
func (c *Catalog) reach(ctx context.Context, sql string) ([]reached, error) {
	w := &walk{Catalog: c, seen: map[visit]bool{}}
	p := newProgram("", c.current, sql, "")
	if p.Uses != "" {
		c.current = p.Uses
	}
	err := w.visit(ctx, p, nil)
	slices.Reverse(w.reached)
	return w.reached, err
}

// visit adds a program and those behind it. onView is set where the program is a view that is written to.
func (w *walk) visit(ctx context.Context, p *program, onView *statement.Write) (err error) {
	key, writes := visit{program: p}, p.Writes
	if onView != nil {
		key.events, key.allColumns = fmt.Sprint(onView.Events), onView.AllColumns
		writes = []statement.Write{{Events: onView.Events, Targets: p.Names}}
	}
	if w.seen[key] {
		return nil
	}
	w.seen[key] = true
	r := reached{program: p}
	if r.tables, err = w.findTables(ctx, p, p.Names); err != nil {
		return err
	}
	for _, t := range r.tables {
		if t.view != nil {
			if err := w.visit(ctx, t.view, nil); err != nil {
				return err
			}
		}
	}
	for _, written := range writes {
		if err := w.visitTargets(ctx, &r, written); err != nil {
			return err
		}
	}
	if err := w.visitRoutines(ctx, &r); err != nil {
		return err
	}
	w.reached = append(w.reached, r)
	return nil
}

func (w *walk) visitTargets(ctx context.Context, r *reached, written statement.Write) error {
	targets, err := w.findTables(ctx, r.program, written.Targets)
	if err != nil {
		return err
	}
	// An unlisted target of the statement itself is a temporary table, or makes the statement fail. A stored program has its definer's rights,
	// so it can write to a table that the user cannot see.
	r.usesHidden = r.usesHidden || len(targets) == 0 && r.what != ""
	for _, t := range targets {
		r.writes = append(r.writes, write{t, written.AllColumns})
		if t.view != nil {
			err = w.visit(ctx, t.view, &written)
		} else {
			err = w.visitTriggers(ctx, t, written.Events)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) visitTriggers(ctx context.Context, t *table, events []string) error {
	triggers, err := w.triggersOf(ctx, t)
	for _, fired := range triggers {
		if err == nil && slices.ContainsFunc(events, func(event string) bool { return strings.Contains(fired.events, event) }) {
			err = w.visit(ctx, fired.program, nil)
		}
	}
	return err
}

func (w *walk) visitRoutines(ctx context.Context, r *reached) (err error) {
	for i, name := range slices.Concat(r.Procedures, r.Functions) {
		qualified := name.Database != ""
		if name, err = w.qualify(ctx, r.program, name); err != nil {
			return err
		}
		// A bare name before a parenthesis may be a function of the server's own, and any name there may be an insert's table.
		isRoutine := i < len(r.Procedures) || qualified && len(w.tables[name]) == 0
		r.usesHidden = r.usesHidden || isRoutine && len(w.routines[name]) == 0 && r.what != ""
		for _, routine := range w.routines[name] {
			if err := w.visit(ctx, routine, nil); err != nil {
				return err
			}
		}
	}
	return nil
}
