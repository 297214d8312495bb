// Package spool holds bytes that must be read at any offset, and may be too many for memory.
package spool

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/sluice/sluice/internal/platform/fault"
)

const maxMemoryBytes = 16 << 20

// ErrDisk marks a failure of the temporary file, which is not the fault of what was written.
var ErrDisk = fault.Internal.Public("the temporary folder (TMPDIR) cannot hold the file")

// File is bytes of a known size, such as a Buffer or a bytes.Reader.
type File interface {
	io.ReaderAt
	Size() int64
}

// Reader reads a file from its start.
func Reader(file File) *io.SectionReader { return io.NewSectionReader(file, 0, file.Size()) }

// Buffer keeps its first 16 MiB in memory, and the rest in a temporary file. The zero value is empty.
type Buffer struct {
	head   [][]byte // blocks, all full but the last
	held   int64    // in head
	spills bool     // all of it is in the file
	tail   *os.File
	writer *bufio.Writer
	size   int64
}

// For returns an empty buffer for that many bytes. If they will not all fit in memory, none is kept there.
func For(expected int64) *Buffer {
	return &Buffer{spills: expected > maxMemoryBytes}
}

// From copies source into a new buffer. expected is the size that it is likely to have.
func From(source io.Reader, expected int64) (*Buffer, error) {
	b := For(expected)
	if _, err := io.Copy(b, source); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *Buffer) Write(p []byte) (int, error) {
	fit := 0
	for !b.spills && fit < len(p) && b.held < maxMemoryBytes {
		if b.held%blockBytes == 0 {
			b.head = append(b.head, Block())
		}
		last := &b.head[len(b.head)-1]
		n := min(len(p)-fit, blockBytes-len(*last))
		*last, fit, b.held = append(*last, p[fit:fit+n]...), fit+n, b.held+int64(n)
	}
	b.size += int64(len(p))
	if fit == len(p) {
		return fit, nil
	}
	if b.tail == nil {
		tail, err := os.CreateTemp("", "sluice-*")
		if err != nil {
			return fit, onDisk(err)
		}
		b.tail, b.writer = tail, bufio.NewWriterSize(tail, 256<<10)
		if err := os.Remove(tail.Name()); err != nil { // at once, so that a killed process leaves nothing
			return fit, onDisk(err)
		}
	}
	n, err := b.writer.Write(p[fit:])
	return fit + n, onDisk(err)
}

// ReadAt is not safe for concurrent use.
func (b *Buffer) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, fs.ErrInvalid
	}
	n := 0
	for at := offset; n < len(p) && at < b.held; at = offset + int64(n) {
		n += copy(p[n:], b.head[at/blockBytes][at%blockBytes:])
	}
	switch {
	case n == len(p):
		return n, nil
	case b.tail == nil:
		return n, io.EOF
	}
	if err := b.writer.Flush(); err != nil {
		return n, onDisk(err)
	}
	more, err := b.tail.ReadAt(p[n:], max(offset-b.held, 0))
	return n + more, onDisk(err)
}

// Size is how much has been written.
func (b *Buffer) Size() int64 { return b.size }

// Close frees its memory and the temporary file.
func (b *Buffer) Close() error {
	Free(b.head)
	b.head, b.held = nil, 0
	if b.tail == nil {
		return nil
	}
	return b.tail.Close()
}

func onDisk(err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrDisk, err)
}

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
