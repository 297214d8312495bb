package archive

import (
	"encoding/binary"
	"io"
	"net"
	"slices"

	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/spool"
)

// entries are a page's records, each as its row's number, its key and its tuples. None spans two pieces.
type entries struct {
	pieces [][]byte
	size   int
}

func (e *entries) add(row int32, r record.Record) {
	need, last := len(r.Key)+len(r.Tuples)+3*binary.MaxVarintLen32, len(e.pieces)-1
	if last < 0 || need > cap(e.pieces[last])-len(e.pieces[last]) {
		e.pieces, last = append(e.pieces, slices.Grow(spool.Block(), need)), last+1
	}
	piece := binary.AppendVarint(e.pieces[last], int64(row))
	piece = append(binary.AppendVarint(piece, int64(len(r.Key))), r.Key...)
	piece = append(binary.AppendVarint(piece, int64(len(r.Tuples))), r.Tuples...)
	e.size += len(piece) - len(e.pieces[last])
	e.pieces[last] = piece
}

// records leaves out those of some rows. Their tuples hold until free is called.
func (e *entries) records(without []int32) (records []record.Record) {
	skip := make(map[int64]bool, len(without))
	for _, row := range without {
		skip[int64(row)] = true
	}
	for _, piece := range e.pieces {
		number := func() int64 {
			n, width := binary.Varint(piece)
			piece = piece[width:]
			return n
		}
		field := func() (value []byte) {
			length := number()
			value, piece = piece[:length], piece[length:]
			return value
		}
		for len(piece) > 0 {
			if row, key, tuples := number(), field(), field(); !skip[row] {
				records = append(records, record.Record{Key: string(key), Tuples: tuples})
			}
		}
	}
	return records
}

// sized is a stream of a known length.
type sized interface {
	io.Reader
	Size() int64
}

type entriesReader struct {
	net.Buffers
	size int
}

func (r *entriesReader) Size() int64 { return int64(r.size) }

// reader gives the entries as one piece, which is how they are staged.
func (e *entries) reader() sized { return &entriesReader{slices.Clone(e.pieces), e.size} }

func (e *entries) free() {
	spool.Free(e.pieces)
	*e = entries{}
}
