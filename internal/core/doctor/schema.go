package doctor

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/migrations"
)

// grants reports the other roles that have rights on Sluice's tables. Reading and enqueueing are things that an operator
// grants on purpose. A right of every role, or a right to make a token, which is an admin's login, is a failure.
func (f *Findings) grants(ctx context.Context, db *bun.DB) error {
	grants, err := migrations.Grants(ctx, db)
	if err != nil {
		return err
	}
	var roles []string
	var writer *migrations.Grant
	for _, grant := range grants {
		if grant.Kind == "schema" { // which by itself opens nothing
			continue
		}
		writes := grant.Kind == "table" && slices.ContainsFunc(grant.Privileges, func(privilege string) bool {
			return privilege != "SELECT" && privilege != "REFERENCES" && (privilege != "INSERT" || grant.Name != "sluice.task")
		})
		if grant.Role == "public" || writes && grant.Name == "sluice.token" {
			f.add("grants", Failed, "%s", describeExcessGrant(grant))
			return nil
		}
		if writes && writer == nil {
			writer = &grant
		}
		roles = append(roles, grant.Role)
	}
	switch {
	case writer != nil:
		f.add("grants", Warning, "%s", describeExcessGrant(*writer))
	case roles != nil:
		f.add("grants", OK, "these roles may read private tables or enqueue tasks: %s", strings.Join(slices.Compact(roles), ", "))
	default:
		f.add("grants", OK, "no other role has been granted a private table, or may write a record table")
	}
	return nil
}

func describeExcessGrant(grant migrations.Grant) string {
	revoke := grant.String()
	if grant.Kind == "table" && strings.HasPrefix(grant.Name, migrations.Schema+".") {
		revoke = "all on all tables in schema " + migrations.Schema
	}
	return "the role " + grant.Role + " has " + grant.String() + ", which only Sluice should have. Run: revoke " + revoke + " from " + grant.Role
}

// recordTables reports the features whose tables are not in the default schema. It asks in a transaction, where nothing is placed.
func (f *Findings) recordTables(ctx context.Context, db *bun.DB) error {
	return db.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
		for _, feature := range []struct {
			tables  migrations.Group
			refused string
		}{
			{migrations.JobTables, "syncs and imports"},
			{migrations.MemberTagTable, "tags on your own datasets"},
			{migrations.GraphTables, "graphs in this database"},
		} {
			if err := feature.tables.Require(ctx, tx); errors.Is(err, migrations.ErrNotPlaced) {
				f.add("record tables", Warning, "%s are refused, because %s", feature.refused, err)
			} else if err != nil {
				return err
			}
		}
		return nil
	})
}

func (f *Findings) schema(ctx context.Context, db *bun.DB, d Doctor) error {
	version, err := migrations.Version(ctx, db)
	switch latest := migrations.Latest(); {
	case err != nil:
		return err
	case version > latest:
		f.add("schema", Failed, "version %d is newer than this binary's %d: upgrade Sluice", version, latest)
	case version < latest:
		f.add("schema", OK, "version %d; the next command brings it to %d", version, latest)
	default:
		f.add("schema", OK, "version %d", version)
		return errors.Join(f.grants(ctx, db), f.recordTables(ctx, db), f.processes(ctx, db), f.capacity(ctx, db, d), f.calendars(ctx, db),
			f.usersRole(ctx, db, d), f.connections(ctx, db, d), f.features(ctx, db, d))
	}
	return nil
}
