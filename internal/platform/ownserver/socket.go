package ownserver

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// A socket's path has at most 103 bytes on macOS and 107 on Linux; this leaves room for its name.
const maxSocketDir = 85

// socketDir returns a path to dir that is short enough for a socket in it: dir itself, or a private link to it.
func socketDir(dir string) (string, error) {
	if len(dir) <= maxSocketDir {
		return dir, nil
	}
	links := fmt.Sprintf("/tmp/sluice-%d", os.Geteuid())
	if err := os.Mkdir(links, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	info, err := os.Lstat(links)
	if err != nil {
		return "", err
	}
	if uid, _ := owner(info); !info.IsDir() || info.Mode().Perm() != 0o700 || uid != os.Geteuid() {
		return "", fmt.Errorf("%s is not yours alone: remove it, or choose a shorter SLUICE_DATA_DIR", links)
	}
	sum := sha256.Sum256([]byte(dir))
	link := filepath.Join(links, fmt.Sprintf("%x", sum[:8]))
	if err := os.Symlink(dir, link); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return link, nil
}

func owner(info fs.FileInfo) (uid, gid int) {
	stat := info.Sys().(*syscall.Stat_t) //nolint:errcheck // always so on Linux and macOS
	return int(stat.Uid), int(stat.Gid)
}
