package pipeline

import (
	"maps"
	"reflect"
	"slices"
)

// Storage is what PostgreSQL's catalogue says of where a table's rows are and how their values read. The log has no DDL, so a
// difference between two of these is the only sign of a statement that has changed rows without logging them.
type Storage struct {
	// At is where the log stood when the catalogue was read.
	At Position `json:"at"`
	// Publication differs once the publication, or the table's entry in it, has been altered by hand.
	Publication string `json:"publication"`
	// Key differs once the key's constraint has been dropped and made again.
	Key         string `json:"key"`
	Partitioned bool   `json:"partitioned,omitempty"`
	// Toast is the id of its TOAST table, if it has one. A rewrite by ALTER TABLE makes a new one, but VACUUM FULL, CLUSTER and
	// TRUNCATE keep it.
	Toast string `json:"toast,omitempty"`
	// Parts are the partitions that hold rows, by id. A table without partitions is its own only part.
	Parts map[string]Part `json:"parts"`
	// LastNumber is the highest that a column has had, dropped ones included.
	LastNumber int `json:"last_number"`
	// Columns are by their Number.
	Columns map[int]ColumnStorage `json:"columns"`
}

// same reports whether two differ in no more than when they were read.
func (s *Storage) same(other *Storage) bool {
	then := *other
	then.At = s.At
	return reflect.DeepEqual(*s, then)
}

// Part is a table or a partition that holds rows.
type Part struct {
	// File equals the part's id until the part is truncated or rewritten, and changes each time.
	File string `json:"file"`
	// Attached has the transactions that attached it, and each partition between it and the table.
	Attached []uint32 `json:"attached,omitempty"`
}

// ColumnStorage is a Storage's entry for one column.
type ColumnStorage struct {
	// Version is the transaction that last altered the column.
	Version uint32 `json:"version"`
	// Default is the id of its default, if it has one. ALTER COLUMN ... TYPE makes a new one.
	Default string `json:"default,omitempty"`
	// Definition covers its generating expression, and the fields of the composite types in it.
	Definition string `json:"definition,omitempty"`
	// Labels has the transaction that last wrote each label of the enums in it, by the label's id.
	Labels map[string]uint32 `json:"labels,omitempty"`
}

// Subset is some rows of a table: those that any of its fields selects. The zero value stands for all rows.
type Subset struct {
	// Having selects the rows in which one of these columns is not NULL.
	Having []string `json:"having,omitempty"`
	// Parts selects the rows of these partitions.
	Parts []string `json:"parts,omitempty"`
	// Labels selects, by column, at least the rows that hold one of these enum labels.
	Labels map[string][]string `json:"labels,omitempty"`
}

// Partial reports whether it selects fewer than all rows.
func (s Subset) Partial() bool { return len(s.Having)+len(s.Parts)+len(s.Labels) > 0 }

// Precedes reports whether one transaction id was assigned before another. Ids wrap around.
func Precedes(a, b uint32) bool { return a-b >= 1<<31 }

// notePart remembers that the target has been given rows of a partition which the feed's Storage lacks. The partition may be
// gone again before the catalogue is next read.
func (f *feed) notePart(id string, tx Transaction) {
	if _, noted := f.Seen[id]; noted {
		return
	}
	if f.Storage != nil {
		if _, known := f.Storage.Parts[id]; known || tx.Position < f.Storage.At {
			return
		}
	}
	if f.Seen == nil {
		f.Seen = map[string]Transaction{}
	}
	f.Seen[id], f.changed = tx, true
}

// keepStorage makes now the Storage that the next one is compared with.
func (f *feed) keepStorage(now *Storage) {
	maps.DeleteFunc(f.Seen, func(id string, tx Transaction) bool {
		_, known := now.Parts[id]
		return known || tx.Position < now.At
	})
	f.Storage, f.changed = now, true
}

const partRemoved = "a partition has been dropped or detached"

// drift compares a later Storage with the feed's. stale says why the whole table has to be copied again. Where it is "", unread
// has the rows that have to be read again, if it is Partial.
func (f *feed) drift(now *Storage) (stale string, unread Subset) {
	for id, tx := range f.Seen {
		if _, there := now.Parts[id]; !there && tx.Position < now.At && f.spec.OnDelete != KeepRow {
			return partRemoved, unread
		}
	}
	switch {
	case f.Storage == nil:
		return "", unread
	case now.Publication != f.Storage.Publication:
		return "its publication has been altered", unread
	case now.Key != f.Storage.Key:
		return "its key has been dropped and made again", unread
	}
	if stale, unread.Parts = f.partsDrift(now); stale == "" {
		stale, unread.Labels = f.columnsDrift(now)
	}
	return stale, unread
}

func (f *feed) partsDrift(now *Storage) (stale string, added []string) {
	for id, was := range f.Storage.Parts {
		switch is, there := now.Parts[id]; {
		case !there && f.spec.OnDelete == KeepRow: // the target keeps its rows as they are
		case !there, !slices.Equal(is.Attached, was.Attached):
			return partRemoved, nil
		case is.File != was.File && now.Partitioned: // the log has a TRUNCATE only of the table itself
			return "a partition has been truncated or rewritten", nil
		}
	}
	for id, tx := range f.Seen {
		is, there := now.Parts[id]
		if there && (is.File != id || slices.ContainsFunc(is.Attached, func(by uint32) bool { return !Precedes(by, tx.ID) })) {
			return "a new partition may have been truncated or detached since it was written to", nil
		}
	}
	for id := range now.Parts {
		if _, known := f.Storage.Parts[id]; !known { // it may have been attached with rows
			added = append(added, id)
		}
	}
	return "", added
}

func (f *feed) columnsDrift(now *Storage) (stale string, labels map[string][]string) {
	rewritten := !now.Partitioned && now.Parts[f.Shape.ID].File != f.Storage.Parts[f.Shape.ID].File &&
		(now.Toast == "" || now.Toast != f.Storage.Toast)
	shortLived := now.LastNumber - f.Storage.LastNumber // columns that were both added and dropped in the meantime
	for number := range now.Columns {
		if number > f.Storage.LastNumber {
			shortLived--
		}
	}
	labels = map[string][]string{}
	for i, c := range f.Shape.Columns {
		if f.Names[i] == "" {
			continue
		}
		is := now.Columns[c.Number]
		was, known := f.Storage.Columns[c.Number]
		// VACUUM FULL rewrites a table too, and gives a new Version to each column that was added with a default.
		retyped := is.Version != was.Version && (is.Default == "" || is.Default != was.Default)
		switch {
		case rewritten && retyped:
			return "its column " + c.Name + " has been rewritten", nil
		case known && is.Definition != was.Definition:
			return "the definition of its column " + c.Name + " has changed", nil
		case !known && shortLived > 0:
			return "its new column " + c.Name + " may have been dropped and added again", nil
		}
		for id, version := range is.Labels {
			// The log may have had a new label under an earlier name, so the rows that hold one are read again.
			switch earlier, had := was.Labels[id]; {
			case had && earlier != version:
				return "a label of the enum in its column " + c.Name + " has been renamed", nil
			case !had && slices.Contains(f.Shape.Key, c.Name):
				return "the enum in its key has a new label", nil
			case !had:
				labels[c.Name] = append(labels[c.Name], id)
			}
		}
	}
	return "", labels
}
