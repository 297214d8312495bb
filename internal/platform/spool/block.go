package spool

import "sync"

// blockBytes is the capacity of a block.
const blockBytes = 128 << 10

// blocks is a pool, because allocating memory costs more than filling it. Blocks of one size keep the pool from holding more than
// was ever needed at once: pooled whole buffers would each grow to the size of the largest file.
var blocks = sync.Pool{New: func() any { return new([blockBytes]byte) }}

// Block returns an empty block from the pool.
func Block() []byte { return blocks.Get().(*[blockBytes]byte)[:0] } //nolint:errcheck // it holds no other

// Free returns to the pool those pieces that have a block's size. The caller must not use them afterwards.
func Free(pieces [][]byte) {
	for _, piece := range pieces {
		if cap(piece) == blockBytes {
			blocks.Put((*[blockBytes]byte)(piece[:blockBytes]))
		}
	}
}
