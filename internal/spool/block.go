package spool

import "sync"

// BlockBytes is the capacity of a block.
const BlockBytes = 128 << 10

// Fresh memory costs more than filling it, so it is used again. Pieces of one size keep that from holding more than was
// ever needed at once: whole buffers would each grow to the size of the largest file.
var blocks = sync.Pool{New: func() any { return new([BlockBytes]byte) }}

// Block returns an empty piece of memory.
func Block() []byte { return blocks.Get().(*[BlockBytes]byte)[:0] } //nolint:errcheck // it holds no other

// Free takes back those of the pieces that are of a block's size. Nothing may refer to them any more.
func Free(pieces [][]byte) {
	for _, piece := range pieces {
		if cap(piece) == BlockBytes {
			blocks.Put((*[BlockBytes]byte)(piece[:BlockBytes]))
		}
	}
}
