package archive

import (
	"encoding/binary"
	"io"
	"net"
	"slices"

	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/spool"
)

// pageBuffer holds a page's records, each as its row number, its key and its tuples. No record spans two pieces.
type pageBuffer struct {
	pieces [][]byte
	size   int
}

func (e *pageBuffer) add(row int32, r record.Record) {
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

// records decodes the records, except those of the given rows. Their tuples are valid until free is called.
func (e *pageBuffer) records(without []int32) (records []record.Record) {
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

// sizedReader is a stream of a known length.
type sizedReader interface {
	io.Reader
	Size() int64
}

type pageReader struct {
	net.Buffers
	size int
}

func (r *pageReader) Size() int64 { return int64(r.size) }

// reader returns the pieces as one stream, which is how a page is staged.
func (e *pageBuffer) reader() sizedReader { return &pageReader{slices.Clone(e.pieces), e.size} }

func (e *pageBuffer) free() {
	spool.Free(e.pieces)
	*e = pageBuffer{}
}
