package postgres

import (
	"context"
	"slices"
	"strconv"

	"github.com/jackc/pglogrepl"

	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
)

// decoder turns the messages of pgoutput into events.
type decoder struct {
	source *source
	each   func(pipeline.Event) error
	// subscribed are by their ids, and shapes are those of them that the log has described.
	subscribed map[string]*pipeline.Shape
	shapes     map[uint32]*pipeline.Shape
	// keyless are those whose replica identity has lost their key.
	keyless map[uint32]bool
	// described are the relations that the log has described since its last change. Before a partition's first row, the log describes
	// its table and then the partition, and gives the row as the table's.
	described []*pglogrepl.RelationMessage
	tx        pipeline.Transaction
	within    bool
}

func newDecoder(s *source, subscription pipeline.Subscription, each func(pipeline.Event) error) *decoder {
	d := &decoder{source: s, each: each, subscribed: map[string]*pipeline.Shape{}, shapes: map[uint32]*pipeline.Shape{}, keyless: map[uint32]bool{}}
	for _, t := range subscription.Tables {
		d.subscribed[t.ID] = t.Shape
	}
	return d
}

func (d *decoder) decode(ctx context.Context, message pglogrepl.Message) error {
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		d.tx, d.within = pipeline.Transaction{Position: pipeline.Position(m.FinalLSN), ID: m.Xid}, true
		d.source.recent.add(m.Xid)
	case *pglogrepl.CommitMessage:
		d.within = false
		return d.each(pipeline.Event{Kind: pipeline.Commit, Tx: pipeline.Transaction{Position: pipeline.Position(m.TransactionEndLSN)}, Time: m.CommitTime})
	case *pglogrepl.RelationMessage:
		d.described = append(d.described, m)
		return d.describe(ctx, m)
	case *pglogrepl.InsertMessage:
		return d.change(pipeline.Insert, m.RelationID, nil, m.Tuple)
	case *pglogrepl.UpdateMessage:
		return d.change(pipeline.Update, m.RelationID, m.OldTuple, m.NewTuple)
	case *pglogrepl.DeleteMessage:
		return d.change(pipeline.Delete, m.RelationID, m.OldTuple, nil)
	case *pglogrepl.TruncateMessage:
		d.described = nil
		for _, id := range m.RelationIDs {
			if err := d.change(pipeline.Truncate, id, nil, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *decoder) describe(ctx context.Context, m *pglogrepl.RelationMessage) (err error) {
	known := d.subscribed[idOf(m.RelationID)]
	if known == nil {
		return nil
	}
	attributes := make([]attribute, len(m.Columns))
	for i, c := range m.Columns {
		attributes[i] = attribute{Name: c.Name, Type: c.DataType, Modifier: c.TypeModifier}
	}
	shape := &pipeline.Shape{Name: known.Name}
	shape.Columns, err = d.source.columnsOf(ctx, attributes)
	d.shapes[m.RelationID], d.keyless[m.RelationID] = shape, lacksKey(m, known.Key)
	return err
}

func idOf(relation uint32) string { return strconv.FormatUint(uint64(relation), 10) }

// lacksKey reports whether a relation's replica identity lacks a column of a key. One that is not there at all is a change of shape,
// and is named as that.
func lacksKey(m *pglogrepl.RelationMessage, key []string) bool {
	return slices.ContainsFunc(m.Columns, func(c *pglogrepl.RelationMessageColumn) bool { return c.Flags&1 == 0 && slices.Contains(key, c.Name) })
}

// partitionOf returns the partition that a row of a table is in, if the log has just described it.
func (d *decoder) partitionOf(table uint32) (partition *pglogrepl.RelationMessage) {
	if last := len(d.described) - 1; last >= 0 && d.described[last].RelationID != table {
		partition = d.described[last]
	}
	d.described = nil
	return partition
}

func (d *decoder) stop(id uint32, reason string) error {
	if d.shapes[id] == nil {
		return nil
	}
	return d.each(pipeline.Event{Kind: pipeline.Break, Tx: d.tx, Shape: d.shapes[id], Reason: reason})
}

func (d *decoder) change(kind pipeline.EventKind, id uint32, was, is *pglogrepl.TupleData) error {
	e := pipeline.Event{Kind: kind, Tx: d.tx, Shape: d.shapes[id]}
	partition := d.partitionOf(id)
	if partition != nil {
		if err := d.stop(partition.RelationID, "it has been attached to another table of the publication, whose changes have its own"); err != nil {
			return err
		}
		e.Part, d.keyless[id] = idOf(partition.RelationID), false
	}
	switch {
	case e.Shape == nil:
		return nil
	case partition != nil && lacksKey(partition, d.subscribed[idOf(id)].Key): // its later rows cannot be told from the other partitions'
		return d.stop(id, "the replica identity of its partition "+partition.RelationName+" has lacked the key")
	case d.keyless[id] && (kind == pipeline.Update || kind == pipeline.Delete):
		return d.stop(id, "its replica identity has changed")
	}
	e.Old, _ = valuesOf(was, nil)
	e.New, e.Omitted = valuesOf(is, e.Old)
	return d.each(e)
}

// valuesOf takes a TOAST value that an update has left as it was from old, where that has it.
func valuesOf(tuple *pglogrepl.TupleData, old [][]byte) (values [][]byte, omitted []bool) {
	if tuple == nil {
		return nil, nil
	}
	values = make([][]byte, len(tuple.Columns))
	for i, c := range tuple.Columns {
		switch {
		case c.DataType == pglogrepl.TupleDataTypeText:
			values[i] = c.Data
		case c.DataType != pglogrepl.TupleDataTypeToast:
		case old != nil && old[i] != nil:
			values[i] = old[i]
		default:
			if omitted == nil {
				omitted = make([]bool, len(values))
			}
			omitted[i] = true
		}
	}
	return values, omitted
}
