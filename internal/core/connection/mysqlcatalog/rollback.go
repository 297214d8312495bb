package mysqlcatalog

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Irreversible says why a rollback may not undo a statement. Each text completes a sentence whose subject is such as "line 3".
type Irreversible struct {
	// Direct is set where the statement itself writes to a table without transactions.
	Direct string
	// Indirect is set where it does so through a view, a trigger or a routine.
	Indirect string
	// Unknown is set where it runs something that cannot be looked into.
	Unknown string
}

// Reason returns the most definite of the reasons. It is empty if a rollback undoes the statement.
func (l Irreversible) Reason() string { return cmp.Or(l.Direct, l.Indirect, l.Unknown) }

// Irreversible looks for the writes of a statement that no rollback undoes, such as those to a MyISAM, Aria or MEMORY table.
func (c *Catalog) Irreversible(ctx context.Context, sql string) (found Irreversible, err error) {
	programs, err := c.reach(ctx, sql)
	if err != nil {
		return found, err
	}
	for _, r := range programs {
		for _, w := range r.writes {
			why := fmt.Sprintf("may write%s to %s, a table without transactions (%s)", r.through(), w.name, w.engine)
			switch {
			case w.engine == "":
				hidden, err := c.hidesTriggers(ctx, w.table)
				if err != nil {
					return found, err
				}
				if hidden {
					found.Unknown = "writes to " + w.name + ", whose triggers the Connection's user cannot see without the right TRIGGER"
				}
			case r.what == "":
				found.Direct = why
			default:
				found.Indirect = why
			}
		}
		switch {
		case r.unreadable != "":
			found.Unknown = fmt.Sprintf("uses %s, which the Connection's user cannot read without the right %s", r.what, r.unreadable)
		case r.usesHidden:
			found.Unknown = "uses " + r.what + ", which writes to or calls something that the Connection's user cannot see"
		case r.Dynamic:
			found.Unknown = "runs SQL that is made at run time" + r.through()
		}
	}
	return found, nil
}

// TableWithoutTransactions returns the name of such a table in the databases that earlier statements have reached, or "".
func (c *Catalog) TableWithoutTransactions(ctx context.Context) (string, error) {
	for _, listed := range slices.Sorted(maps.Keys(c.listed)) {
		for _, database := range c.databases[listed] {
			rows, err := c.query(ctx, `
				select table_name from information_schema.tables where table_schema = ? and table_type = 'BASE TABLE'
					and engine in (select engine from information_schema.engines where transactions <> 'YES') limit 1`, database)
			if err != nil {
				return "", err
			}
			if len(rows) > 0 {
				return rows[0][0], nil
			}
		}
	}
	return "", nil
}

// hidesTriggers reports whether a table may have triggers that are not listed. MySQL lists them only to a user who has
// the right TRIGGER. MariaDB lists them to all who may write the table, without their bodies.
func (c *Catalog) hidesTriggers(ctx context.Context, t *table) (bool, error) {
	if c.mariaDB || t.view != nil || len(t.triggers) > 0 {
		return false, nil
	}
	if c.grants == nil {
		rows, err := c.query(ctx, `show grants`) // which, unlike information_schema, has those of the user's roles
		if err != nil {
			return false, err
		}
		for _, row := range rows {
			c.grants = append(c.grants, row[0])
		}
	}
	return !slices.ContainsFunc(c.grants, func(grant string) bool { return grantsTrigger(grant, t.database, t.name) }), nil
}

var (
	triggerGrant = regexp.MustCompile("^GRANT (?:.*, )?(?:ALL PRIVILEGES|TRIGGER)(?:, .*)? ON (?:\\*|[`\"](.*?)[`\"])\\.(?:\\*|[`\"](.*?)[`\"]) TO ")
	// wildcards turns a quoted pattern of database names into a regular expression.
	wildcards = strings.NewReplacer(`\\_`, `_`, `\\%`, `%`, `_`, `.`, `%`, `.*`)
)

// grantsTrigger reports whether a line of SHOW GRANTS gives the right TRIGGER on a table.
func grantsTrigger(grant, database, table string) bool {
	on := triggerGrant.FindStringSubmatch(grant)
	switch {
	case on == nil:
		return false
	case on[2] != "":
		return on[1] == database && on[2] == table
	default:
		matched, _ := regexp.MatchString("^"+wildcards.Replace(regexp.QuoteMeta(on[1]))+"$", database) // what is no pattern grants nothing
		return on[1] == "" || matched
	}
}
