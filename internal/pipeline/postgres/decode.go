package postgres

import (
	"context"
	"slices"
	"strconv"

	"github.com/jackc/pglogrepl"

	"github.com/sluice/sluice/internal/pipeline"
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
	tx      pipeline.Transaction
	within  bool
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
		d.source.given.add(m.Xid)
	case *pglogrepl.CommitMessage:
		d.within = false
		return d.each(pipeline.Event{Kind: pipeline.Commit, Tx: pipeline.Transaction{Position: pipeline.Position(m.TransactionEndLSN)}, Time: m.CommitTime})
	case *pglogrepl.RelationMessage:
		return d.describe(ctx, m)
	case *pglogrepl.InsertMessage:
		return d.change(pipeline.Insert, m.RelationID, nil, m.Tuple)
	case *pglogrepl.UpdateMessage:
		return d.change(pipeline.Update, m.RelationID, m.OldTuple, m.NewTuple)
	case *pglogrepl.DeleteMessage:
		return d.change(pipeline.Delete, m.RelationID, m.OldTuple, nil)
	case *pglogrepl.TruncateMessage:
		for _, id := range m.RelationIDs {
			if err := d.change(pipeline.Truncate, id, nil, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *decoder) describe(ctx context.Context, m *pglogrepl.RelationMessage) (err error) {
	known := d.subscribed[strconv.FormatUint(uint64(m.RelationID), 10)]
	if known == nil {
		return nil
	}
	attributes, identity := make([]attribute, len(m.Columns)), map[string]bool{}
	for i, c := range m.Columns {
		attributes[i], identity[c.Name] = attribute{Name: c.Name, Type: c.DataType, Modifier: c.TypeModifier}, c.Flags&1 != 0
	}
	shape := &pipeline.Shape{Name: known.Name}
	shape.Columns, err = d.source.columnsOf(ctx, attributes)
	d.shapes[m.RelationID] = shape
	// A key's column that is not there at all is a change of shape, and named as that.
	d.keyless[m.RelationID] = slices.ContainsFunc(known.Key, func(name string) bool { part, there := identity[name]; return there && !part })
	return err
}

func (d *decoder) change(kind pipeline.EventKind, id uint32, was, is *pglogrepl.TupleData) error {
	e := pipeline.Event{Kind: kind, Tx: d.tx, Shape: d.shapes[id]}
	switch {
	case e.Shape == nil:
		return nil
	case d.keyless[id] && (kind == pipeline.Update || kind == pipeline.Delete):
		e.Kind, e.Reason = pipeline.Break, "its replica identity has changed"
		return d.each(e)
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
