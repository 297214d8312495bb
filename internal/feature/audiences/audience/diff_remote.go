package audience

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/core/dataset"
)

// diffThere is diffHere on the dataset's server: the members go there, and only the changes come back.
func (s *selector) diffThere(ctx context.Context, differ dataset.Differ, d *diff) (rows int64, err error) {
	// Each member counts as one matching row, until a change says otherwise.
	d.remote, err = differ.Compare(ctx, s.where, func(each func([]byte) error) error {
		return s.eachMember(ctx, func(key []byte) error { rows++; return each(key) })
	})
	if err != nil {
		return 0, fmt.Errorf("send the members: %w", err)
	}
	if _, err = s.tx.ExecContext(ctx, `create temporary table changes (key text collate "C", weight int8) on commit drop`); err != nil {
		return 0, err
	}
	var returned int64
	err = copyInto(ctx, s.tx, "changes", func(to *tuples) error {
		return d.remote.Changes(ctx, func(change dataset.Change) error {
			if returned++; change.Key == nil {
				d.keyless = change.Rows
				return nil
			}
			weight := 2 * change.Rows
			if rows += change.Rows; change.Member {
				rows, weight = rows-1, weight+1
			}
			return to.write(change.Key, binary.BigEndian.AppendUint64(nil, uint64(weight))) //nolint:gosec // a count
		})
	})
	if err != nil {
		return 0, err
	}
	s.tx.Count("returned", returned)
	return rows, s.weigh(ctx, `select key, weight from changes`, false)
}

func (s *selector) eachMember(ctx context.Context, each func(key []byte) error) error {
	return s.tx.Pgx(func(conn *pgx.Conn) error {
		members, err := conn.Query(ctx, `select key from sluice.member where audience_id = $1`, s.AudienceID)
		if err != nil {
			return err
		}
		defer members.Close()
		for members.Next() {
			if err := each(members.RawValues()[0]); err != nil {
				return err
			}
		}
		return members.Err()
	})
}
