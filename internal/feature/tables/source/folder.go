package source

import (
	"context"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"

	"github.com/sluice/sluice/internal/core/localfile"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/spool"
)

var yearName = regexp.MustCompile(`^\d{4}$`)

// folder is a repository on this machine's disk.
type folder struct{ Spec }

// List reads every archive, since a file can change and keep its size and time.
func (f folder) List(ctx context.Context) (Listing, error) {
	info, err := os.Stat(f.Location)
	switch {
	case localfile.Missing(err):
		return Listing{}, fault.NotFound.New("there is no folder %s: check the path, which for a plan every worker must see", f.Location)
	case err == nil && !info.IsDir():
		return Listing{}, fault.Invalid.New("%s is a file, not a folder: `sluice import` takes one file", f.Location)
	}
	var listing Listing
	err = f.walk(ctx, "", 0, &listing)
	return listing, localfile.Denied(err)
}

func (f folder) walk(ctx context.Context, dir string, depth int, listing *Listing) error {
	const years, files = 0, 2 // the depths
	entries, err := os.ReadDir(filepath.Join(f.Location, dir))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if err := ctx.Err(); err != nil {
			return err
		}
		if depth == files {
			listing.add(f.Spec, name, func() string { return f.fingerprint(name) })
			continue
		}
		if depth == years && !yearName.MatchString(name) {
			continue
		}
		if info, err := os.Stat(filepath.Join(f.Location, name)); err == nil && info.IsDir() { // through a link too
			if err := f.walk(ctx, name, depth+1, listing); err != nil {
				return err
			}
		}
	}
	return nil
}

// fingerprint returns "" for a file that cannot be read. Only that file's download will fail, and it will say why.
func (f folder) fingerprint(name string) string {
	file, size, err := localfile.Open(filepath.Join(f.Location, name))
	if err != nil {
		return ""
	}
	defer file.Close()
	fingerprint, err := Fingerprint(io.NewSectionReader(file, 0, size))
	if err != nil {
		return ""
	}
	return fingerprint
}

// Read returns a file as it is now.
func (f folder) Read(_ context.Context, entry Entry) (*spool.Buffer, error) {
	return localfile.Read(filepath.Join(f.Location, entry.Path))
}
