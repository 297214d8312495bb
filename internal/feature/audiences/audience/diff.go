package audience

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/platform/fault"
)

const (
	sampleSize = 10
	// maxKeysPerRead is the most records that are read by key. For more, it is cheaper to read every match again.
	maxKeysPerRead = 100_000
)

// diff holds the counts of a selection compared with the members. The keys are in the temporary table moves.
type diff struct {
	selected, before, keyless int64
	empty                     bool
	// remote is set where the dataset's server made the diff.
	remote dataset.Diff

	Entering, Leaving, Staying int64
	// StillEntering and StillLeaving count the members whose calls from earlier runs are due.
	StillEntering, StillLeaving int64
	RepeatedRows                int64
	RepeatedKey                 string
	Sample
}

func (s *selector) diff(ctx context.Context) (d diff, err error) {
	// Statistics know nothing of a new audience or selection, and a nested loop over millions would never end.
	if _, err = s.tx.ExecContext(ctx, `set local work_mem = '64MB'; set local enable_nestloop = off; set local jit = off`); err != nil {
		return d, err
	}
	var rows int64
	if differ := dataset.DifferOf(s.reader, s.where); differ != nil && !s.needsStayers(s.last) {
		rows, err = s.diffRemotely(ctx, differ, &d)
	} else {
		rows, err = s.diffLocally(ctx, &d)
	}
	if err != nil {
		return d, err
	}
	if rows+d.keyless == 0 {
		if d.empty, err = dataset.Empty(ctx, s.reader); err != nil {
			return d, err
		}
	}
	err = s.tx.NewRaw(`
		select * from (
			select count(*) filter (where move = 'enter') as entering, count(*) filter (where move = 'leave') as leaving,
				count(*) filter (where move = 'stay') as staying,
				coalesce(sum(times) filter (where times > 1), 0)::int8 as repeated_rows, min(key) filter (where times > 1) as repeated_key,
				array(select key from moves where move = 'enter' order by key limit ?0) as entered,
				array(select key from moves where move = 'leave' order by key limit ?0) as "left"
			from moves) moved, (
			select count(distinct key) filter (where event = 'audience.entered') as still_entering,
				count(distinct key) filter (where event = 'audience.left') as still_leaving
			from sluice.delivery where audience_id = ?1 and due and (step = any (?2::text[]) or event = 'audience.left' and ?3)
				and not exists (select from moves where moves.key = delivery.key and move in ('enter', 'leave'))) owed`,
		sampleSize, s.AudienceID, pgdialect.Array(s.snapshot.stepIDs(actions.Entered, actions.Left)),
		len(s.snapshot.addedSince(&s.last.snapshot, actions.Left)) > 0).Scan(ctx, &d)
	d.selected = rows - d.RepeatedRows
	d.before = d.selected - d.Entering + d.Leaving
	if !s.snapshot.keepsMembers() {
		d.Staying, d.Entering = d.Entering, max(0, d.selected-s.last.Selected)
		d.before = s.last.Selected
	}
	return d, err
}

// diffLocally streams every match into PostgreSQL and fills the table moves. It returns the number of matches that have a key.
func (s *selector) diffLocally(ctx context.Context, d *diff) (rows int64, err error) {
	if _, err = s.tx.ExecContext(ctx, `create temporary table selected (key text collate "C") on commit drop`); err != nil {
		return 0, err
	}
	if rows, d.keyless, err = copyRows(ctx, s.tx, "selected", scan(s.reader, dataset.Query{Where: s.where}), false); err != nil {
		return 0, err
	}
	if err := s.compare(ctx, rows); err != nil {
		return 0, fmt.Errorf("compare with the members: %w", err)
	}
	return rows, nil
}

func (s *selector) compare(ctx context.Context, rows int64) error {
	sides := `select key, 2 as weight from selected union all select key, 1 from sluice.member where audience_id = ?0 and ?1`
	stayers := s.needsStayers(s.last)
	if !stayers {
		// A join removes the members who stay at half the cost of the sum in createMoves. But it hides a member whose key is
		// repeated. So its result is used only if the paired rows and the paired members are equally many.
		_, err := s.tx.ExecContext(ctx, `
			create temporary table unpaired on commit drop as
			select key, case when selected.key is null then 1 else 2 end as weight
			from selected full join (select key from sluice.member where audience_id = ?) members using (key)
			where selected.key is null or members.key is null`, s.AudienceID)
		if err != nil {
			return err
		}
		var oneToOne bool
		err = s.tx.NewRaw(`
			select ? - count(*) filter (where weight = 2) = (select count(*) from sluice.member where audience_id = ?) - count(*) filter (where weight = 1)
			from unpaired`, rows, s.AudienceID).Scan(ctx, &oneToOne)
		if err != nil {
			return err
		}
		if oneToOne {
			sides = `table unpaired`
		}
	}
	return s.createMoves(ctx, sides, stayers)
}

// createMoves fills the table moves from a query of keys and weights. A key weighs 2 for each matching row and 1 as a member.
// So a sum of 1 is a leave, 2 an enter, 3 a member who stays, and more a repeated key.
func (s *selector) createMoves(ctx context.Context, sides string, stayers bool) error {
	_, err := s.tx.ExecContext(ctx, `
		create temporary table moves on commit drop as
		select key, weight / 2 as times,
			case when weight <= 3 then (array['leave', 'enter', 'stay'])[weight] when weight % 2 = 1 then 'repeat' end as move
		from (select key, sum(weight)::int8 as weight from (`+sides+`) sides group by key having sum(weight) <> 3 or ?2) weighed`,
		s.AudienceID, s.snapshot.keepsMembers(), stayers)
	return err
}

// freeze stores the diff in selection_member, with the records that its steps will send.
func (s *selector) freeze(ctx context.Context, d diff) error {
	if _, err := s.tx.ExecContext(ctx, `create temporary table records (key text collate "C", record text) on commit drop`); err != nil {
		return err
	}
	wanted := d.Staying
	if s.snapshot.keepsMembers() { // or else Entering is only a number for the hold
		wanted += d.Entering
	}
	if wanted > 0 && s.snapshot.readsRecords() {
		if err := s.fetchRecords(ctx, d, wanted); err != nil {
			return err
		}
	}
	_, err := s.tx.ExecContext(ctx, `
		insert into sluice.selection_member (selection_id, key, move, record)
		select ?, moves.key, move, record::json from moves left join records on records.key = moves.key and move <> 'repeat'
		where move is not null order by moves.key`, s.ID)
	if err != nil {
		return fmt.Errorf("freeze the diff: %w", err)
	}
	return nil
}

func (s *selector) fetchRecords(ctx context.Context, d diff, wanted int64) error {
	query := dataset.Query{Where: s.where, Records: true}
	if wanted <= maxKeysPerRead && wanted < d.selected {
		if err := s.tx.NewRaw(`select key from moves where move = 'enter' or move = 'stay'`).Scan(ctx, &query.Keys); err != nil {
			return err
		}
	}
	read := scan(s.reader, query)
	if d.remote != nil && query.Keys == nil {
		read = d.remote.Newcomers
	}
	if _, _, err := copyRows(ctx, s.tx, "records", read, true); err != nil || s.snapshot.Dataset.Connection == "" {
		return err
	}
	return s.requireRecords(ctx, wanted)
}

// requireRecords fails unless each wanted key has exactly one record. A server whose reads share no snapshot may have changed meanwhile.
func (s *selector) requireRecords(ctx context.Context, wanted int64) error {
	var whole int64
	err := s.tx.NewRaw(`
		select count(*) from (select from records join moves using (key) where move in ('enter', 'stay') group by key having count(*) = 1) found`).Scan(ctx, &whole)
	if err == nil && whole < wanted {
		err = fault.Unavailable.New("%s changed while it was read: %d keys no longer had one matching row when their records were fetched",
			s.snapshot.Dataset.Table, wanted-whole)
	}
	return err
}

// diffRemotely does the work of diffLocally on the dataset's server. The members are sent there, and only the changes come back.
func (s *selector) diffRemotely(ctx context.Context, differ dataset.Differ, d *diff) (rows int64, err error) {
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
	err = copyInto(ctx, s.tx, "changes", func(to *copyWriter) error {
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
	return rows, s.createMoves(ctx, `select key, weight from changes`, false)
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
