// Package source lists and reads a contributor's repository, which is a folder or a git remote.
package source

import (
	"cmp"
	"context"
	"crypto/sha1" //nolint:gosec // see Fingerprint
	"encoding/hex"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/core/limit"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/secret"
	"github.com/sluice/sluice/internal/platform/spool"
)

var archivePath = regexp.MustCompile(`^(\d{4})/(\d\d-\d\d)/([^/]+?)(?:_(\d{1,9}))?\.zip$`)

// Spec says where a repository is.
type Spec struct {
	// Location is the URL of a git remote, or the absolute path of a folder.
	Location string     `json:"location"`
	Token    secret.Ref `json:"token,omitempty"`
	// Limit names the rate limit on calls to a remote. The default is the built-in limit of its host.
	Limit string `json:"limit,omitempty"`
	// Stems maps a type to the name of its files, if that is not the type's own name.
	Stems map[string]string `json:"stems,omitempty"`
}

// TypeOf returns the type of the archive at a path, or nil if that is not an archive's.
func (s Spec) TypeOf(path string) *record.Type {
	if name, ok := ParseName(path); ok {
		for _, t := range record.Types() {
			if name.Stem == cmp.Or(s.Stems[t.Name], t.Name) {
				return t
			}
		}
	}
	return nil
}

// Entry is an archive in a repository.
type Entry struct {
	// Path is YYYY/MM-DD/<type>.zip, or <type>_N.zip for a further part.
	Path string `json:"path"`
	// Fingerprint changes with the content. It is empty for a file that could not be read.
	Fingerprint string `json:"fingerprint,omitempty"`
}

// Name is what the path of an archive says.
type Name struct {
	Day  string // 2025-03-01
	Stem string // its type, or the name that a plan gives to that type's files
	Part int
}

// ParseName reports whether path has the form of an archive's.
func ParseName(path string) (Name, bool) {
	match := archivePath.FindStringSubmatch(path)
	if match == nil {
		return Name{}, false
	}
	part, _ := strconv.Atoi(match[4]) // 0 for the first part, which has no number
	name := Name{match[1] + "-" + match[2], match[3], part}
	_, err := time.Parse(time.DateOnly, name.Day)
	return name, err == nil
}

// Listing is what a repository holds.
type Listing struct {
	Entries []Entry `json:"entries"`
	// Ignored are the zips in a day's folder that are not named as archives are.
	Ignored []string `json:"ignored,omitempty"`
}

func (l *Listing) add(spec Spec, path string, fingerprint func() string) {
	if spec.TypeOf(path) != nil {
		l.Entries = append(l.Entries, Entry{path, fingerprint()})
	} else if strings.HasSuffix(strings.ToLower(path), ".zip") && !strings.Contains(path, "/._") {
		l.Ignored = append(l.Ignored, path)
	}
}

// Repository is an open source.
type Repository interface {
	// List returns what it holds now.
	List(ctx context.Context) (Listing, error)
	// Read returns a file as it was listed or, if it has changed since or was not listed, as it is now.
	Read(ctx context.Context, entry Entry) (*spool.Buffer, error)
}

// Opener opens repositories.
type Opener struct {
	Limiter *limit.Limiter
	Secrets secret.Store
	// CacheDir is where this machine keeps its copies of git remotes.
	CacheDir string

	caches caches
}

// Open returns the repository, without reading or calling it yet.
func (o *Opener) Open(spec Spec) Repository {
	if IsRemote(spec.Location) {
		return &remote{o, spec, o.caches.of(o.CacheDir, spec.Location)}
	}
	return folder{spec}
}

// Fingerprint is the id that git gives to content, so that a folder and a remote with the same files agree.
func Fingerprint(content spool.File) (string, error) {
	hash := sha1.New() //nolint:gosec // git's format; several times faster than go-git's hardened one
	fmt.Fprintf(hash, "blob %d\x00", content.Size())
	_, err := io.Copy(hash, spool.Reader(content))
	return hex.EncodeToString(hash.Sum(nil)), err
}
