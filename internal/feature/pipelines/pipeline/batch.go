package pipeline

import "slices"

const (
	batchRows  = 10_000
	batchBytes = 8 << 20
)

// batch holds the changes that are still to be written. It merges all changes of one key into one row.
type batch struct {
	// emptied are truncated before the rows are written.
	emptied []*feed
	rows    []*row
	byKey   map[feedKey]*row
	bytes   int
}

type feedKey struct {
	feed *feed
	key  string
}

func (b *batch) full() bool { return len(b.rows) >= batchRows || b.bytes >= batchBytes }

func (b *batch) put(r row) {
	earlier := b.byKey[feedKey{r.feed, r.key}]
	if r.action == patch && earlier != nil {
		r.mergeEarlier(earlier)
	}
	if b.bytes += size(r.values); earlier != nil {
		r.fresh = earlier.fresh && r.action == upsert
		*earlier = r
		return
	}
	if b.byKey == nil {
		b.byKey = map[feedKey]*row{}
	}
	b.byKey[feedKey{r.feed, r.key}], b.rows = &r, append(b.rows, &r)
}

// mergeEarlier fills in the values that a patch lacks from an earlier change of the same key.
func (r *row) mergeEarlier(earlier *row) {
	switch gone := r.marksGone(); {
	case earlier.action == remove && gone:
		return
	case earlier.action == remove:
		r.action = fetch
		return
	case earlier.action == fetch && gone: // what the log had of it is all that is left
		r.action = upsert
	case earlier.action != patch:
		r.action = earlier.action
	}
	for place := range r.omitted {
		if r.omitted[place] && earlier.has(place) {
			r.values[place], r.omitted[place] = earlier.values[place], false
		}
	}
	if !slices.Contains(r.omitted, true) {
		r.omitted = nil
	}
	if r.action == upsert && r.omitted != nil && !r.marksGone() {
		r.action = fetch
	}
}

func (r *row) marksGone() bool { return r.feed.marks() && string(r.values[len(r.values)-1]) == "t" }

func size(values [][]byte) (bytes int) {
	for _, value := range values {
		bytes += len(value)
	}
	return bytes
}

// rowMapper converts the events of one shape into a feed's rows.
type rowMapper struct {
	shape *Shape
	// places has, for each copied column, its index in an event, or -1 if it is not logged.
	places []int
}

func (f *feed) mapperOf(shape *Shape) rowMapper {
	r := rowMapper{shape: shape}
	for _, c := range f.copied {
		r.places = append(r.places, shape.Index(c.Name))
	}
	return r
}

func (r rowMapper) row(f *feed, a action, given [][]byte, omitted []bool, counted *int64) row {
	made := row{feed: f, action: a, values: make([][]byte, len(r.places), len(f.columns)), counted: counted}
	for i, place := range r.places {
		if place >= 0 && (omitted == nil || !omitted[place]) {
			made.values[i] = given[place]
			continue
		}
		if made.omitted == nil {
			made.omitted = make([]bool, len(f.columns))
		}
		if made.omitted[i] = true; place < 0 && a == upsert {
			made.action = fetch
		}
	}
	if made.omitted != nil && made.action == upsert {
		made.action = patch
	}
	made.values = append(made.values, f.added...)
	made.key = f.keyOf(made.values)
	return made
}

// keyOnly returns the row with every value but its key marked as omitted.
func (r row) keyOnly() row {
	r.omitted = make([]bool, len(r.values))
	for place := range r.omitted {
		r.omitted[place] = !slices.Contains(r.feed.key, place)
	}
	return r
}

// add takes an insert, an update or a delete.
func (b *batch) add(f *feed, r rowMapper, e *Event) {
	c := &f.Counters
	c.Read, c.Bytes, f.changed = c.Read+1, c.Bytes+int64(size(e.Old)+size(e.New)), true
	switch {
	case e.Kind == Insert:
		c.Inserted++
		inserted := r.row(f, upsert, e.New, nil, &c.Inserted)
		inserted.fresh = true
		b.put(inserted)
	case e.Kind == Update:
		c.Updated++
		changed := r.row(f, upsert, e.New, e.Omitted, &c.Updated)
		// What it omits is in the target, unless the row was there under another key or was refused.
		trusted := !f.rejected[changed.key]
		if e.Old != nil {
			if old := r.row(f, remove, e.Old, nil, nil); old.key != changed.key {
				trusted = false
				b.put(old.keyOnly())
			}
		}
		if changed.action == patch && !trusted {
			changed.action = fetch
		}
		b.put(changed)
	case f.marks():
		c.Deleted++
		gone, last := r.row(f, patch, e.Old, nil, &c.Deleted).keyOnly(), len(f.columns)-1
		gone.values[last], gone.omitted[last] = []byte("t"), false
		b.put(gone)
	case !f.keeps():
		c.Deleted++
		b.put(r.row(f, remove, e.Old, nil, &c.Deleted).keyOnly())
	}
}
