package spool

import "sync"

// blockBytes is the capacity of a block.
const blockBytes = 128 << 10

// Fresh memory costs more than filling it, so it is used again. Pieces of one size keep that from holding more than was
// ever needed at once: whole buffers would each grow to the size of the largest file.
var blocks = sync.Pool{New: func() any { return new([blockBytes]byte) }}

// Block returns an empty piece of memory.
func Block() []byte { return blocks.Get().(*[blockBytes]byte)[:0] } //nolint:errcheck // it holds no other

// Free takes back those of the pieces that are of a block's size. Nothing may refer to them any more.
func Free(pieces [][]byte) {
	for _, piece := range pieces {
		if cap(piece) == blockBytes {
			blocks.Put((*[blockBytes]byte)(piece[:blockBytes]))
		}
	}
}
