// Package spool holds bytes that must be read at any offset, and may be too many for memory.
package spool

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
)

const inMemory = 16 << 20

// spare has the memory of buffers that were closed: fresh pages cost more than filling them.
var spare = sync.Pool{New: func() any { return new([]byte) }}

// ErrDisk marks a failure of the temporary file, which is not the fault of what was written.
var ErrDisk = errors.New("the temporary folder (TMPDIR) cannot hold the file")

// File is bytes of a known size, such as a Buffer or a bytes.Reader.
type File interface {
	io.ReaderAt
	Size() int64
}

// Reader reads a file from its start.
func Reader(file File) io.Reader { return io.NewSectionReader(file, 0, file.Size()) }

// Buffer keeps its first 16 MiB in memory, and the rest in a temporary file. The zero value is empty.
type Buffer struct {
	head   []byte
	spills bool // all of it is in the file
	tail   *os.File
	writer *bufio.Writer
	size   int64
}

// For returns an empty buffer for that many bytes. If they will not all fit in memory, none is kept there.
func For(expected int64) *Buffer {
	if expected > inMemory {
		return &Buffer{spills: true}
	}
	head := *spare.Get().(*[]byte) //nolint:errcheck // it holds no other
	return &Buffer{head: slices.Grow(head[:0], int(expected))}
}

// From returns a buffer of all that source has, which is expected to be so many bytes.
func From(source io.Reader, expected int64) (*Buffer, error) {
	b := For(expected)
	if _, err := io.Copy(b, source); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *Buffer) Write(p []byte) (int, error) {
	fit := min(len(p), inMemory-len(b.head))
	if b.spills {
		fit = 0
	}
	b.head = append(b.head, p[:fit]...)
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
	n := copy(p, b.head[min(offset, int64(len(b.head))):])
	switch {
	case n == len(p):
		return n, nil
	case b.tail == nil:
		return n, io.EOF
	}
	if err := b.writer.Flush(); err != nil {
		return n, onDisk(err)
	}
	more, err := b.tail.ReadAt(p[n:], max(offset-int64(len(b.head)), 0))
	return n + more, onDisk(err)
}

// Size is how much has been written.
func (b *Buffer) Size() int64 { return b.size }

// Close frees its memory and the temporary file.
func (b *Buffer) Close() error {
	if cap(b.head) > 0 {
		spare.Put(new(b.head))
		b.head = nil
	}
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
