package source

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	gitcache "github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"

	"github.com/sluice/sluice/internal/core/localfile"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/spool"
	"github.com/sluice/sluice/models"
)

const (
	// fetchedRef points to the last commit that was fetched completely.
	fetchedRef = plumbing.ReferenceName("refs/sluice/fetched")
	// maxPacks is how many packs, one for each fetch, a cache may have. Then it is rebuilt, which drops replaced files too.
	maxPacks = 200
)

// caches are this process's handles on the cached remotes.
type caches struct {
	mu    sync.Mutex
	byDir map[string]*cache
}

func (c *caches) of(root, location string) *cache {
	sum := sha256.Sum256([]byte(location))
	dir := filepath.Join(root, "git", fmt.Sprintf("%x", sum[:12]))
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byDir == nil {
		c.byDir = map[string]*cache{}
	}
	if c.byDir[dir] == nil {
		c.byDir[dir] = &cache{dir: dir, fetching: make(chan struct{}, 1)}
	}
	return c.byDir[dir]
}

// cache is a shallow copy of a remote. Processes share it without a lock, since a frozen process would keep one for ever. That is
// safe because objects are named by their content, each change is a rename, and an object that cannot be read is fetched again.
type cache struct {
	dir      string
	fetching chan struct{} // held by the one goroutine that fetches
}

// open returns a storage that sees the packs that exist at the time of the call.
func (c *cache) open() *filesystem.Storage {
	return filesystem.NewStorageWithOptions(osfs.New(c.dir), gitcache.NewObjectLRU(4*gitcache.MiByte),
		filesystem.Options{LargeObjectThreshold: 1 << 20})
}

// head returns the commit that the cache holds, or the zero hash if the cache should be rebuilt.
func (c *cache) head() plumbing.Hash {
	storage := c.open()
	ref, err := storage.Reference(fetchedRef)
	if err != nil {
		return plumbing.ZeroHash
	}
	if packs, err := storage.ObjectPacks(); err != nil || len(packs) >= maxPacks {
		return plumbing.ZeroHash
	}
	if _, err := object.GetCommit(storage, ref.Hash()); err != nil {
		return plumbing.ZeroHash
	}
	return ref.Hash()
}

func (c *cache) list(spec Spec, commit plumbing.Hash) (Listing, error) {
	storage := c.open()
	head, err := object.GetCommit(storage, commit)
	if err != nil {
		return Listing{}, err
	}
	var listing Listing
	var walk func(hash plumbing.Hash, dir string, depth int) error
	walk = func(hash plumbing.Hash, dir string, depth int) error {
		tree, err := object.GetTree(storage, hash)
		if err != nil {
			return err
		}
		for _, entry := range tree.Entries {
			switch name := path.Join(dir, entry.Name); {
			case depth == 2 && entry.Mode.IsFile():
				listing.add(spec, name, entry.Hash.String)
			case entry.Mode == filemode.Dir && (depth == 1 || depth == 0 && yearName.MatchString(name)):
				if err := walk(entry.Hash, name, depth+1); err != nil {
					return err
				}
			}
		}
		return nil
	}
	err = walk(head.TreeHash, "", 0)
	return listing, err
}

// find returns the entry at a path, which is fault.NotFound if the commit lacks it.
func (c *cache) find(commit plumbing.Hash, name string) (Entry, error) {
	head, err := object.GetCommit(c.open(), commit)
	if err != nil {
		return Entry{}, err
	}
	tree, err := head.Tree()
	if err != nil {
		return Entry{}, err
	}
	entry, err := tree.FindEntry(name)
	switch {
	case errors.Is(err, object.ErrEntryNotFound), errors.Is(err, object.ErrDirectoryNotFound), err == nil && !entry.Mode.IsFile():
		return Entry{}, fault.NotFound.New("there is no file %s", name)
	case err != nil:
		return Entry{}, err
	}
	return Entry{name, entry.Hash.String()}, nil
}

func (c *cache) read(entry Entry) (*spool.Buffer, error) {
	blob, err := object.GetBlob(c.open(), plumbing.NewHash(entry.Fingerprint))
	if err != nil {
		return nil, err
	}
	if err := localfile.CheckSize(entry.Path, blob.Size); err != nil {
		return nil, err
	}
	reader, err := blob.Reader()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	content, err := spool.From(io.LimitReader(reader, blob.Size), blob.Size)
	if err != nil {
		return nil, err
	}
	if fingerprint, err := Fingerprint(content); err != nil || fingerprint != entry.Fingerprint {
		return nil, errors.Join(cmp.Or(err, errors.New("the cached file is damaged")), content.Close())
	}
	return content, nil
}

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
