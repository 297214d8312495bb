package audience

import (
	"context"
	"fmt"

	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/platform/fault"
)

const (
	sampleSize = 10
	// Up to this many records are asked for by key. Past it, reading every match again costs less.
	maxAskedKeys = 100_000
)

// diff is a selection against the members, in numbers. The keys are in the temporary table moves.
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
		rows, err = s.diffThere(ctx, differ, &d)
	} else {
		rows, err = s.diffHere(ctx, &d)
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

// diffHere fills moves from a stream of every match, and returns the number of those that have a key.
func (s *selector) diffHere(ctx context.Context, d *diff) (rows int64, err error) {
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
		// A join sets aside those who stay at half the cost of that sum. It would hide a member's repeated key, but
		// then more rows have found a member than members a row.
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
	return s.weigh(ctx, sides, stayers)
}

// weigh fills moves. A key weighs 2 for each row that has it and 1 as a member, so one sum finds moves and repeats.
func (s *selector) weigh(ctx context.Context, sides string, stayers bool) error {
	_, err := s.tx.ExecContext(ctx, `
		create temporary table moves on commit drop as
		select key, weight / 2 as times,
			case when weight <= 3 then (array['leave', 'enter', 'stay'])[weight] when weight % 2 = 1 then 'repeat' end as move
		from (select key, sum(weight)::int8 as weight from (`+sides+`) sides group by key having sum(weight) <> 3 or ?2) weighed`,
		s.AudienceID, s.snapshot.keepsMembers(), stayers)
	return err
}

// freeze keeps the diff, with the records that its steps will send.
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
	if wanted <= maxAskedKeys && wanted < d.selected {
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

// requireRecords is for a server whose reads share no snapshot: a step must be sent with its one record.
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
