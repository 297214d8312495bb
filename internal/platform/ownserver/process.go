package ownserver

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/timing"
)

// server is what PostgreSQL and Redis have in common: a process that may outlive the command that started it.
type server struct {
	name    string
	socket  string
	pidFile string
	logFile string
}

// alive reports whether the server listens. It may still be recovering.
func (s *server) alive() bool {
	conn, err := (&net.Dialer{Timeout: time.Second}).DialContext(context.Background(), "unix", s.socket)
	if err != nil {
		return errors.Is(err, syscall.EAGAIN) // its backlog is full
	}
	_ = conn.Close()
	return true
}

// launch starts cmd and waits until it listens. The wait cannot be cancelled, since only a server that listens can be found and
// stopped later.
func (s *server) launch(cmd *exec.Cmd) error {
	log, err := os.OpenFile(s.logFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start %s: %w", s.name, err)
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait() // its log says more than its status
	}()
	for !s.alive() {
		select {
		case <-exited:
			return s.died()
		case <-time.After(pollInterval):
		}
	}
	return nil
}

// errCannotWrite is the error of a server that runs, but that waiting will not make ready.
var errCannotWrite = errors.New("cannot write to the data folder")

// await polls until ready returns nil or errCannotWrite.
func (s *server) await(ctx context.Context, ready func() error) error {
	for {
		err := ready()
		if err == nil || errors.Is(err, errCannotWrite) {
			return err
		}
		if !s.alive() {
			return s.died()
		}
		if stopped := timing.Sleep(ctx, 4*pollInterval); stopped != nil {
			return fmt.Errorf("wait for %s: %w", s.name, errors.Join(stopped, err))
		}
	}
}

func (s *server) died() error { return s.failure("did not start") }

// failure says what the server did, and shows the end of its log.
func (s *server) failure(what string) error {
	log, _ := os.ReadFile(s.logFile) // without a log, the path in the message still says where to look
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return fault.Unavailable.New("%s %s; %s ends:\n%s",
		s.name, what, s.logFile, strings.Join(lines[max(0, len(lines)-5):], "\n"))
}

// stop signals the server and waits until it is gone.
func (s *server) stop(ctx context.Context, signal syscall.Signal) error {
	if !s.alive() {
		return nil // a pid file without a listener is stale, and its pid may be someone else's by now
	}
	content, err := os.ReadFile(s.pidFile)
	if err != nil {
		return fmt.Errorf("stop %s: %w", s.name, err)
	}
	first, _, _ := strings.Cut(string(content), "\n")
	pid, err := strconv.Atoi(first)
	if err != nil || pid <= 1 {
		return fmt.Errorf("stop %s: %s holds no pid", s.name, s.pidFile)
	}
	if err := syscall.Kill(pid, signal); err != nil {
		return fmt.Errorf("stop %s: %w", s.name, err)
	}
	for running(pid) || s.alive() { // its other threads hold the socket a moment longer
		if err := timing.Sleep(ctx, pollInterval); err != nil {
			return fmt.Errorf("wait for %s (pid %d) to stop: %w", s.name, pid, err)
		}
	}
	return nil
}

// running reports whether a process exists and is not a zombie. In a container, an orphan may never be reaped.
func running(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)) // macOS has no /proc, and always reaps
	return syscall.Kill(pid, 0) == nil && !strings.Contains(string(stat), ") Z ")
}

// detached returns a command in a session of its own, so that Ctrl-C reaches Sluice alone, which then stops the
// servers in order. It sees none of Sluice's environment, which holds secrets.
func detached(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...) //nolint:noctx // it outlives the command that starts it
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

func notInstalled(program, aptPackage, brewPackage string) error {
	install := "sudo apt-get install " + aptPackage
	if runtime.GOOS == "darwin" {
		install = "brew install " + brewPackage
	}
	return fault.Unavailable.New("%s is not installed: run `%s`, or name your own servers in "+
		"SLUICE_DATABASE_URL and SLUICE_REDIS_URL", program, install)
}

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
