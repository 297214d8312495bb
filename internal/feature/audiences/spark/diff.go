package spark

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/rule"
)

// chunkBytes is the size of the chunks in which the members are sent. Each chunk is a view of one row, which has the keys with
// separators between them. Spark's driver holds and plans such a row cheaply, and one task unpacks it on its own machine.
const chunkBytes = 1 << 20

// usableKey returns the SQL for the key, which is NULL for a row without a usable key.
func (r *reader) usableKey() string {
	return fmt.Sprintf("if(octet_length(%s) <= %d and is_valid_utf8(%[1]s) and not contains(%[1]s, chr(0)), %[1]s, null)", r.key.text, dataset.MaxKeyBytes)
}

func (r *reader) Count(ctx context.Context, where rule.Condition) (keyed, keyless int64, err error) {
	d := r.dialect()
	text := fmt.Sprintf("select string(count(key)), string(count(*) - count(key)) from (select %s as key from %s t where %s)",
		r.usableKey(), r.table, rule.Compile(where, d))
	err = r.query(ctx, d.compiled(text), func(cells [][]byte) (err error) {
		if keyed, err = strconv.ParseInt(string(cells[0]), 10, 64); err == nil {
			keyless, err = strconv.ParseInt(string(cells[1]), 10, 64)
		}
		return err
	})
	return keyed, keyless, err
}

// diff is a dataset.Diff whose members are views in its reader's session.
type diff struct {
	*reader
	where   rule.Condition
	members string // a query of their keys
}

func (r *reader) Compare(ctx context.Context, where rule.Condition, members dataset.Members) (dataset.Diff, error) {
	var chunk []byte
	chunks := []string{"select '' as packed where false"}
	send := func() error {
		r.views++
		name := fmt.Sprint("sluice_members_", r.views)
		batch, err := oneCell("packed", chunk[len(separator):])
		if err != nil {
			return err
		}
		chunk, chunks = chunk[:0], append(chunks, "select packed from "+name)
		return r.execute(ctx, &plan{Command: &command{view{name, relation{Local: &localData{batch}}}}}, func([][]byte) error {
			return errors.New("a new view was answered with rows")
		})
	}
	err := members(func(key []byte) error {
		if chunk = append(append(chunk, separator...), key...); len(chunk) < chunkBytes {
			return nil
		}
		return send()
	})
	if err == nil && len(chunk) > 0 {
		err = send()
	}
	if err != nil {
		return nil, err
	}
	return &diff{r, where, "select " + unpacked("packed") + " as key from (" + unionOf(chunks) + ")"}, nil
}

// unionOf joins queries as a balanced tree, because Spark's parser would recurse once for each part of a flat list.
func unionOf(queries []string) string {
	if half := len(queries) / 2; half > 1 {
		return "(" + unionOf(queries[:half]) + ") union all (" + unionOf(queries[half:]) + ")"
	}
	return strings.Join(queries, " union all ")
}

// Changes weighs a key 2 for each row that has it and 1 as a member, so one shuffle finds moves and repeats.
func (c *diff) Changes(ctx context.Context, each func(dataset.Change) error) error {
	d := c.dialect()
	text := fmt.Sprintf("select key, string(sum(weight)) from (select %s as key, 2 as weight from %s t where %s union all select key, 1 from (%s)) "+
		"group by key having sum(weight) <> 3", c.usableKey(), c.table, rule.Compile(c.where, d), c.members)
	return c.query(ctx, d.compiled(text), func(cells [][]byte) error {
		weight, err := strconv.ParseInt(string(cells[1]), 10, 64)
		if err != nil {
			return err
		}
		return each(dataset.Change{Key: cells[0], Rows: weight / 2, Member: weight%2 == 1})
	})
}

// Newcomers hints at a merge join. Spark would otherwise take the few packed rows for few members, and broadcast them all.
func (c *diff) Newcomers(ctx context.Context, each func(dataset.Row) error) error {
	d, query := c.dialect(), dataset.Query{Records: true}
	text := fmt.Sprintf("select /*+ merge(members) */ * from (select %s from %s t where %s) matches left anti join (%s) members on c0 = key",
		c.selected(query, d), c.table, rule.Compile(c.where, d), c.members)
	return c.query(ctx, d.compiled(text), c.rows(query, each))
}
