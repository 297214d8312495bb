// Package localfile reads a file that a user has named on this machine. Its errors say what to do about a bad path.
package localfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/spool"
)

// MaxBytes is the most that one file may hold. Real archives have a few megabytes. pg_dump writes a stored file
// in hex, and fails on a row of 1 GiB.
const MaxBytes = 500 << 20

// Read copies a file that is within the limit, so that it cannot change between one pass over it and the next.
func Read(name string) (*spool.Buffer, error) {
	file, size, err := Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return spool.From(io.LimitReader(file, size), size)
}

// Open opens a regular file that is within the limit.
func Open(name string) (file *os.File, size int64, err error) {
	info, err := os.Stat(name)
	switch {
	case Missing(err):
		return nil, 0, fault.NotFound.New("there is no file %s", name)
	case err != nil:
		return nil, 0, Denied(err)
	case info.IsDir():
		return nil, 0, fault.Invalid.New("%s is a folder, not a file", name)
	case !info.Mode().IsRegular():
		return nil, 0, fault.Invalid.New("%s is not a regular file", name)
	}
	if err := CheckSize(name, info.Size()); err != nil {
		return nil, 0, err
	}
	file, err = os.Open(name)
	return file, info.Size(), Denied(err)
}

// Missing reports whether an error says that there is no such file. It also holds for a path that leads through a file.
func Missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// Denied adds the remedy to a permission error, and makes it one that tasks do not retry.
func Denied(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fault.Forbidden.New("%w: let the user %s read it", err, access.Login())
	}
	return err
}

// CheckSize refuses a file that is over the limit.
func CheckSize(name string, size int64) error {
	if size > MaxBytes {
		return fault.Invalid.New("%s has %d bytes, over the limit of 500 MiB: split it into parts", name, size)
	}
	return nil
}
