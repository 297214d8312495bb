package resource

import (
	"context"
	"slices"
	"strings"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/models"
)

// causes has, by key, the resources that a run of one leads to: those that it starts, and those that follow it.
type causes map[string][]string

func loadCauses(ctx context.Context, tx bun.IDB) (causes, error) {
	var linked []models.Resource
	err := tx.NewSelect().Model(&linked).Column("key", "starts", "follows").
		Where("delete_datetime is null and (starts <> '{}' or follows <> '{}')").Order("key").Scan(ctx)
	c := causes{}
	for _, r := range linked {
		c[r.Key] = append(c[r.Key], r.Starts...)
		for _, leader := range r.Follows {
			c[leader] = append(c[leader], r.Key)
		}
	}
	return c, err
}

// refuseCycle reports the first field of a document by which its runs would lead back to it.
func (c causes) refuseCycle(doc *document) {
	for _, ref := range doc.checker.references {
		from, to := doc.key(), ref.key()
		if ref.link == follows {
			from, to = to, from
		}
		if ref.link == names {
			continue
		}
		if back := Path(c, to, from); back != nil {
			doc.checker.Problem(ref.field, "this makes a cycle, in which each leads to the next: %s → %s", from, strings.Join(back, " → "))
			return
		}
	}
}

// Path returns a shortest way along the edges, with both its ends, or nil if there is none.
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
