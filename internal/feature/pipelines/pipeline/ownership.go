package pipeline

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// owns reports whether all rows of a feed's table are the pipeline's to delete: it has made the table, or the spec says so.
func (a *attempt) owns(f *feed, table *targetTable) bool {
	return table.comment == ownerComment(a.Name) || f.table.Write == Replace
}

// obstacleToEmptying says why target.empty must not be called for a feed, with the remedy, or is "". together are the feeds
// whose tables are emptied along with it.
func (a *attempt) obstacleToEmptying(ctx context.Context, f *feed, table *targetTable, together []*feed) (string, error) {
	if table == nil || f.keeps() && !f.marks() {
		return "", nil
	}
	name := a.Route.Schema + "." + f.to
	// Of a group, only the rows that name the shard are deleted.
	if !a.owns(f, table) && !f.grouped() {
		atRisk := true // a table that each run replaces is refused before its first run has filled it
		if f.logged() {
			if err := a.target.QueryRow(ctx, `select exists (select from `+a.target.name(f.to)+`)`).Scan(&atRisk); err != nil {
				return "", wrap("the target", err)
			}
		}
		if atRisk {
			return fmt.Sprintf("the pipeline did not make %s, so it does not empty that table: give the table `write: replace` in the "+
				"pipeline to let it delete every row there, or choose another name with `to`", name), nil
		}
	}
	reached := slices.DeleteFunc(slices.Clone(table.cascades), func(referrer string) bool {
		return slices.ContainsFunc(together, func(other *feed) bool { return a.Route.Schema+"."+other.to == referrer })
	})
	if len(reached) > 0 && !f.marks() {
		return fmt.Sprintf("emptying %s would change the rows of %s, by the ON DELETE of a foreign key: drop that key, or copy those "+
			"tables anew with it", name, strings.Join(reached, ", ")), nil
	}
	return "", nil
}
