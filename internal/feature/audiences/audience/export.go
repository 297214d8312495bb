package audience

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/export"
	"github.com/sluice/sluice/internal/core/installation"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/sheet"
)

const exportBatchKeys = 10_000

// Export writes an audience's members as of its last run, with the values that its dataset has now.
func (s *Service) Export(ctx context.Context, snap *export.Snapshot, name string) error {
	a, err := loadWithMembers(ctx, snap, name)
	if err != nil {
		return err
	}
	if builtin, err := s.Datasets.Builtin(ctx, snap, a.Dataset); err != nil {
		return err
	} else if builtin != nil {
		return builtin.Export(ctx, snap, `select member.key from sluice.member where audience_id = $1`, a.ID)
	}
	d, err := s.Datasets.Load(ctx, snap, a.Dataset)
	if err != nil {
		return err
	}
	location, err := installation.Location(ctx, snap, s.Timezone)
	if err != nil {
		return err
	}
	reader, err := s.Datasets.Open(ctx, snap, d, location)
	if err != nil {
		return err
	}
	defer reader.Close(ctx)
	header := append([]string{d.Key}, slices.DeleteFunc(dataset.Recorded(reader.Fields()), func(name string) bool { return name == d.Key })...)
	return snap.Write(export.Table{Name: a.Name, Header: header}, func(put func([]sheet.Cell) error) error {
		for keys := []string{}; ; {
			query := snap.NewSelect().Table("sluice.member").Column("key").Where("audience_id = ?", a.ID).Order("key").Limit(exportBatchKeys)
			if len(keys) > 0 {
				query.Where("key > ?", keys[len(keys)-1])
			}
			if err := query.Scan(ctx, &keys); err != nil || len(keys) == 0 {
				return err
			}
			if err := putMembers(ctx, reader, header, keys, put); err != nil {
				return err
			}
		}
	})
}

// putMembers writes the rows of some members. A member that is no longer in the dataset gets only its key.
func putMembers(ctx context.Context, reader dataset.Reader, header, keys []string, put func([]sheet.Cell) error) error {
	found := map[string]bool{}
	err := reader.Scan(ctx, dataset.Query{Where: rule.Condition{Op: rule.All}, Keys: keys, Records: true}, func(row dataset.Row) error {
		var fields map[string]json.RawMessage
		if err := json.Unmarshal(row.Record, &fields); err != nil {
			return err
		}
		found[string(row.Key)] = true
		cells := []sheet.Cell{{Value: row.Key}}
		for column := 1; column < len(header); column++ {
			if cell := cellOf(column, fields[header[column]]); len(cell.Value) > 0 {
				cells = append(cells, cell)
			}
		}
		return put(cells)
	})
	for _, key := range slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return found[key] }) {
		if err == nil {
			err = put([]sheet.Cell{{Value: []byte(key)}})
		}
	}
	return err
}

// cellOf converts a JSON value to a cell. A long number stays text, because a spreadsheet would round it.
func cellOf(column int, value json.RawMessage) sheet.Cell {
	var text string
	switch {
	case json.Unmarshal(value, &text) == nil: // null too
		return sheet.Cell{Column: column, Value: []byte(text)}
	case len(value) <= sheet.KeptDigits && json.Unmarshal(value, new(float64)) == nil:
		return sheet.Cell{Column: column, Kind: sheet.Number, Value: value}
	}
	return sheet.Cell{Column: column, Value: value}
}

// loadWithMembers returns the audience of that name. It fails if the audience has not run yet, or keeps no members.
func loadWithMembers(ctx context.Context, db bun.IDB, name string) (*Audience, error) {
	if _, err := resource.Load[Spec](ctx, db, KindName, name); err != nil {
		return nil, err
	}
	a := &Audience{}
	if err := db.NewSelect().Model(a).Where("resource_id = (select id from sluice.resource where key = ?)", strings.ToLower(KindName+"/"+name)).Scan(ctx); err != nil {
		return nil, err
	}
	last, err := loadSelection(ctx, db, a.AppliedID)
	switch {
	case err != nil:
		return nil, err
	case a.AppliedID == 0:
		return nil, fault.Conflict.New("audience/%s has no members until a run has been applied: sluice run audience/%[1]s", a.Name)
	case !last.snapshot.keepsMembers():
		return nil, fault.Conflict.New("audience/%s has only onEach steps, so it keeps no members: `sluice deliveries` lists its matches", a.Name)
	}
	return a, nil
}
