package pipeline

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/internal/platform/connect"
)

// action is what is to be done with a row. Rejected rows are stored with it.
type action string

const (
	insert action = "insert"
	upsert action = "upsert"
	// patch changes some columns of a row that is there.
	patch  action = "update"
	remove action = "delete"
	// fetch is an upsert whose values the source is still to be asked for.
	fetch action = "fetch"
)

// minCopyRows is the number of new rows from which COPY is tried first. COPY takes half the time of an upsert.
const minCopyRows = 100

// row is a change to one key, in its feed's layout.
type row struct {
	id     int64 // of a rejected row
	feed   *feed
	action action
	key    string
	values [][]byte
	// omitted, if set, marks the values that it lacks.
	omitted []bool
	// fresh says that the source has inserted it, so that the target most likely lacks it.
	fresh bool
	// counted is the counter that includes this row.
	counted *int64
	// refusal is the target's reason for refusing the row.
	refusal string
}

func (r *row) has(place int) bool { return r.omitted == nil || !r.omitted[place] }

// sameStatement reports whether one statement can write both.
func (r *row) sameStatement(other *row) bool {
	return r.feed == other.feed && r.action == other.action && r.fresh == other.fresh && slices.Equal(r.omitted, other.omitted)
}

// outcome is the rows that were not written.
type outcome struct {
	refused []*row
	// missing are the patches that found no row.
	missing []*row
}

// write writes rows that fit one statement. It bisects a refused set to find the rows at fault, and gives up once their
// number exceeds the limit most.
func (t *target) write(ctx context.Context, rows []*row, o *outcome, most int) error {
	if len(rows) == 0 || len(o.refused) > most {
		return nil
	}
	var found []int
	reason := overlong(rows)
	if reason == "" && rows[0].fresh && rows[0].action == upsert && rows[0].omitted == nil && len(rows) >= minCopyRows {
		var lines []byte
		for _, r := range rows {
			for _, value := range r.values {
				lines = append(AppendField(lines, value), '\t')
			}
			lines[len(lines)-1], r.fresh = '\n', false
		}
		if refusal, err := t.copyIn(ctx, rows[0].feed, lines); err != nil || refusal == nil {
			return err
		}
	}
	if reason == "" {
		statement, args := t.statement(rows)
		refusal, err := t.try(ctx, func() (err error) {
			result, _ := t.Query(ctx, statement, args...)
			found, err = pgx.CollectRows(result, pgx.RowTo[int])
			return err
		})
		if err != nil {
			return err
		}
		if refusal != nil {
			reason = refusal.Message
		}
	}
	switch {
	case reason == "" && rows[0].action == patch:
		slices.Sort(found)
		for i, r := range rows {
			if _, there := slices.BinarySearch(found, i+1); !there {
				o.missing = append(o.missing, r)
			}
		}
	case reason == "":
	case len(rows) == 1:
		rows[0].refusal, o.refused = reason, append(o.refused, rows[0])
	default:
		if err := t.write(ctx, rows[:len(rows)/2], o, most); err != nil {
			return err
		}
		return t.write(ctx, rows[len(rows)/2:], o, most)
	}
	return nil
}

func (t *target) copyIn(ctx context.Context, f *feed, lines []byte) (refusal *pgconn.PgError, err error) {
	names := make([]string, len(f.columns))
	for i, c := range f.columns {
		names[i] = c.Name
	}
	return t.try(ctx, func() error {
		_, err := t.PgConn().CopyFrom(ctx, bytes.NewReader(lines), fmt.Sprintf(`copy %s (%s) from stdin`, t.name(f.to), connect.QuoteNames(names)))
		return err
	})
}

func overlong(rows []*row) string {
	for i, c := range rows[0].feed.columns {
		if c.limit > 0 && slices.ContainsFunc(rows, func(r *row) bool { return r.action != remove && utf8.RuneCount(r.values[i]) > c.limit }) {
			return fmt.Sprintf("value too long for type %s in the column %s", c.Type, c.Name)
		}
	}
	return ""
}

// statement binds each column as an array of texts.
func (t *target) statement(rows []*row) (string, []any) {
	var (
		f                                         = rows[0].feed
		args                                      []any
		arrays, aliases, columns, values, matches []string
		others, given, excluded                   []string
	)
	for place, c := range f.columns {
		keyed := slices.Contains(f.key, place)
		if !keyed && (rows[0].action == remove || !rows[0].has(place)) {
			continue
		}
		texts := make([][]byte, len(rows))
		for i, r := range rows {
			texts[i] = r.values[place]
		}
		args = append(args, texts)
		name, value := connect.QuoteName(c.Name), fmt.Sprintf("given.c%d::%s", place, c.Cast)
		arrays, aliases = append(arrays, fmt.Sprintf("$%d::text[]", len(args))), append(aliases, fmt.Sprint("c", place))
		if columns, values = append(columns, name), append(values, value); keyed {
			matches = append(matches, "t."+name+" = "+value)
		} else {
			others, given, excluded = append(others, name), append(given, value), append(excluded, "excluded."+name)
		}
	}
	list := func(parts []string) string { return strings.Join(parts, ", ") }
	table, match := t.name(f.to), strings.Join(matches, " and ")
	from := fmt.Sprintf("unnest(%s) with ordinality given (%s, place)", list(arrays), list(aliases))
	inserting := fmt.Sprintf("insert into %s (%s) overriding system value select %s from %s", table, list(columns), list(values), from)
	switch action := rows[0].action; {
	case action == remove:
		return fmt.Sprintf("delete from %s t using %s where %s", table, from, match), args
	case action == patch && others == nil:
		return fmt.Sprintf("select given.place from %s t, %s where %s", table, from, match), args
	case action == patch:
		return fmt.Sprintf("update %s t set (%s) = row(%s) from %s where %s returning given.place", table, list(others), list(given), from, match), args
	case action == insert:
		return inserting, args
	case others == nil:
		return fmt.Sprintf("%s on conflict (%s) do nothing", inserting, connect.QuoteNames(f.keyNames())), args
	default:
		return fmt.Sprintf("%s on conflict (%s) do update set (%s) = row(%s)", inserting, connect.QuoteNames(f.keyNames()), list(others), list(excluded)), args
	}
}

// writeAll writes any rows, the deletes first. Since rows may need each other, as a foreign key has it, those that are
// refused are tried again for as long as that gets some through.
func (t *target) writeAll(ctx context.Context, rows []*row, most int) (o outcome, err error) {
	for before := len(rows) + 1; len(rows) > 0 && len(rows) < before && len(o.refused) <= most; rows = o.refused {
		before, o.refused = len(rows), nil
		for _, alike := range groupByStatement(rows) {
			if err := t.write(ctx, alike, &o, most); err != nil {
				return o, err
			}
		}
	}
	return o, nil
}

// groupByStatement groups the rows that one statement can write, with the deletes first. It keeps the order within each group.
func groupByStatement(rows []*row) (groups [][]*row) {
	type likeness struct {
		feed    *feed
		action  action
		fresh   bool
		omitted string
	}
	places, last := map[likeness]int{}, -1
	for _, r := range rows {
		if last < 0 || !r.sameStatement(groups[last][0]) {
			l := likeness{feed: r.feed, action: r.action, fresh: r.fresh}
			if r.omitted != nil {
				l.omitted = fmt.Sprint(r.omitted)
			}
			if _, known := places[l]; !known {
				places[l], groups = len(groups), append(groups, nil)
			}
			last = places[l]
		}
		groups[last] = append(groups[last], r)
	}
	rank := func(group []*row) int { return slices.Index([]action{remove}, group[0].action) }
	slices.SortStableFunc(groups, func(a, b []*row) int { return rank(b) - rank(a) })
	return groups
}
