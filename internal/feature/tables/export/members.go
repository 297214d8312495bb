package export

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/installation"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/feature/audiences/audience"
	"github.com/sluice/sluice/internal/feature/tables/builtin"
	"github.com/sluice/sluice/internal/platform/sheet"
)

const keysAtOnce = 10_000

// members writes those that an audience's last run left in it, with the values that its dataset has now.
func (s *Service) members(ctx context.Context, snap *snapshot, name string) error {
	a, err := audience.WithMembers(ctx, snap, name)
	if err != nil {
		return err
	}
	if t := builtin.TypeOf(a.Dataset); t != nil {
		return snap.records(ctx, t, `key in (select member.key from sluice.member where audience_id = $1)`, a.ID)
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
	return snap.write(Table{Name: a.Name, Header: header}, func(put func([]sheet.Cell) error) error {
		for keys := []string{}; ; {
			query := snap.NewSelect().Table("sluice.member").Column("key").Where("audience_id = ?", a.ID).Order("key").Limit(keysAtOnce)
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

// putMembers writes only the key of a member that the dataset has lost.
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

// cellOf keeps a long number as text, since a spreadsheet would round it.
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
