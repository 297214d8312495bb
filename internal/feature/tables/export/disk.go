package export

import (
	"cmp"
	"errors"
	"fmt"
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

// The most rows in one archive of a repository, since GitHub takes no file of over 100 MB.
const partRows = 100_000

// Disk holds the files of an export under other names until all of them are whole.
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

// Finish gives the files their names or, after a failure, removes them and returns that.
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
			_ = os.Remove(draft) // only tidiness
		}
	}
	return paths, failure
}

// Repository is a sink that writes each table as a day's archives, which a sync reads. It replaces no file.
func (d *Disk) Repository(dir string, day time.Time) Sink {
	dir = filepath.Join(dir, day.Format("2006"), day.Format("01-02"))
	return func(t Table) (sheet.Writer, error) {
		if t.Type == nil {
			return nil, errNoArchive(t)
		}
		if err := os.MkdirAll(dir, 0o777); err != nil { //nolint:gosec // as any program's output, under the umask
			return nil, fault.Invalid.New("%w", err)
		}
		p := &parts{disk: d, dir: dir, table: t}
		return p, p.next()
	}
}

// parts writes a table as job.zip, job_1.zip and so on.
type parts struct {
	sheet.Writer
	disk  *Disk
	dir   string
	table Table
	rows  int
}

func (p *parts) next() error {
	name := p.table.Name + ".zip"
	if p.rows > 0 {
		name = fmt.Sprintf("%s_%d.zip", p.table.Name, p.rows/partRows)
	}
	path := filepath.Join(p.dir, name)
	if _, err := os.Lstat(path); err == nil {
		return fault.Conflict.New("%s is there already: remove it, or export to another folder", path)
	}
	file, err := p.disk.Create(path)
	if err == nil {
		p.Writer, err = sheet.NewWriter(file, sheet.Archive, p.table.Name, p.table.Header)
	}
	return err
}

func (p *parts) Write(cells []sheet.Cell) error {
	if p.rows > 0 && p.rows%partRows == 0 {
		if err := cmp.Or(p.Close(), p.next()); err != nil {
			return err
		}
	}
	p.rows++
	return p.Writer.Write(cells)
}
