package exporter

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/sluice/sluice/internal/core/export"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/sheet"
	"github.com/sluice/sluice/internal/platform/zone"
)

// tableOf describes the export of a record type, which can also be written as one day's archives for a sync to read.
func tableOf(name string, header []string) export.Table {
	table := export.Table{Name: name, Header: header}
	table.Archives = func(disk *export.Disk, dir string, now time.Time) (sheet.Writer, error) {
		location, err := zone.Name(zone.Archives).Load() // in which a sync reads the folder's day
		if err != nil {
			return nil, err
		}
		day := now.In(location)
		p := &parts{disk: disk, dir: filepath.Join(dir, day.Format("2006"), day.Format("01-02")), table: table}
		if err := os.MkdirAll(p.dir, 0o777); err != nil { //nolint:gosec // as any program's output, under the umask
			return nil, fault.Invalid.New("%w", err)
		}
		return p, p.next()
	}
	return table
}

// partRows is the most rows in one exported archive, since GitHub accepts no file over 100 MB.
const partRows = 100_000

// parts writes a table as job.zip, job_1.zip and so on. It replaces no file.
type parts struct {
	sheet.Writer
	disk  *export.Disk
	dir   string
	table export.Table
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
