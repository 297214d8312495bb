package source

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sluice/sluice/internal/core/localfile"
	"github.com/sluice/sluice/models"
)

// abandonedDirAge is the age at which a temporary folder beside the cache must have been left by a killed process.
const abandonedDirAge = 24 * time.Hour

// tempDir returns a new path beside the cache.
func (c *cache) tempDir() string { return c.dir + ".aside-" + models.NewID() }

// newDraft returns an empty cache to fetch into. go-git writes files in place, and another process that read a half-written file
// would take the cache for damaged.
func (c *cache) newDraft() (*cache, error) {
	left, _ := filepath.Glob(c.dir + ".aside-*") // a failure only leaves them there
	for _, dir := range left {
		if info, err := os.Stat(dir); err == nil && time.Since(info.ModTime()) > abandonedDirAge {
			_ = os.RemoveAll(dir)
		}
	}
	draft := &cache{dir: c.tempDir()}
	return draft, os.MkdirAll(draft.dir, 0o700)
}

// extend moves a draft's files into the cache, each after the files that it depends on.
func (c *cache) extend(draft *cache) error {
	packs, err := draft.open().ObjectPacks()
	if err != nil {
		return err
	}
	var names []string
	for _, pack := range packs {
		name := "objects/pack/pack-" + pack.String()
		names = append(names, name+".idx", name+".pack")
	}
	for _, name := range append(names, fetchedRef.String()) {
		if err := os.Rename(filepath.Join(draft.dir, name), filepath.Join(c.dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// replace makes a draft that holds all of head the cache, unless another process has just done the same.
func (c *cache) replace(draft *cache, head plumbing.Hash) error {
	if os.Rename(draft.dir, c.dir) == nil || c.head() == head {
		return nil
	}
	if err := c.reset(); err != nil {
		return err
	}
	if err := os.Rename(draft.dir, c.dir); !errors.Is(err, os.ErrExist) {
		return err
	}
	return nil
}

func (c *cache) reset() error {
	old := c.tempDir()
	if err := os.Rename(c.dir, old); err != nil && !localfile.Missing(err) {
		return err
	}
	return os.RemoveAll(old)
}
