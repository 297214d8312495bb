package export

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/sheet"
	"github.com/sluice/sluice/models"
)

// Disk writes the files of an export under temporary names, until all of them are complete.
type Disk struct{ drafts map[string]*os.File }

// Create starts the file that will be at path. It keeps the permissions of a file that it replaces. A link, a pipe or
// a device is written in place, since a rename would put a file where that was.
func (d *Disk) Create(path string) (io.Writer, error) {
	if d.drafts[path] != nil {
		return nil, fault.Usage.New("%s would be written twice: name each table once, and export an audience apart from its table", path)
	}
	name, mode := filepath.Join(filepath.Dir(path), ".sluice-"+models.NewID()), os.FileMode(0o666)
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
		mode = info.Mode().Perm()
	} else if err == nil {
		name = path
	}
	draft, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if failed, ok := errors.AsType[*os.PathError](err); ok {
		return nil, fault.Invalid.New("cannot write %s: %w", path, failed.Err)
	}
	if d.drafts == nil {
		d.drafts = map[string]*os.File{}
	}
	d.drafts[path] = draft
	return draft, err
}

// Finish renames the files to their paths. After a failure, it removes them and returns the failure.
func (d *Disk) Finish(failure error) (paths []string, err error) {
	for _, draft := range d.drafts {
		failure = cmp.Or(failure, draft.Close())
	}
	paths = slices.Sorted(maps.Keys(d.drafts))
	for _, path := range paths {
		draft := d.drafts[path].Name()
		if draft == path {
			continue
		}
		if failure == nil {
			failure = os.Rename(draft, path)
		}
		if failure != nil {
			_ = os.Remove(draft) // the failure is the error to report
		}
	}
	return paths, failure
}

// Repository returns a sink that writes each table into dir, as the archives of the day of now.
func (d *Disk) Repository(dir string, now time.Time) Sink {
	return func(t Table) (sheet.Writer, error) {
		if t.Archives == nil {
			return nil, errNoArchive(t)
		}
		return t.Archives(d, dir, now)
	}
}
