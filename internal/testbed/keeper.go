package testbed

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/sluice/sluice/internal/platform/ownserver"
)

// The packages of one `go test` share their servers. The first test binary that needs one starts itself a second time, as the
// keeper. The keeper starts each server when it is first asked for it, and every test binary stays connected to the keeper until it
// ends. When none is connected and `go test` has gone, however it ended, the keeper stops the servers and deletes their files.
// Each run has a keeper of its own, so two runs share nothing.
const (
	// asKeeper, in the environment, has a test binary act as the keeper. Its value is the process id of `go test`.
	asKeeper = "TESTBED_KEEPER"
	// keeperIdleTimeout ends a keeper whose test binaries were started by something that stays, such as a shell.
	keeperIdleTimeout = 30 * time.Second
)

// sharedStart returns the function that starts what the keeper shares under a name, and returns its URL or path.
func sharedStart(name string) func() (string, error) {
	return map[string]func() (string, error){
		"folder": makeRunFolder, "initdb": makeEmptyCluster, "postgres": startPostgres, "logical": startLogical,
		"mariadb-install-db": installMariaDB, "mariadb": startPlainMariaDB, "binlog": startBinlogMariaDB,
	}[name]
}

// sharedValues holds a sync.OnceValues for each name that this process has been asked for.
var sharedValues sync.Map

// shared returns the URL or path of what the run shares under a name. Benchmarks share nothing with other packages.
func shared(name string) (string, error) {
	get := func() (string, error) { return askKeeper(name) }
	if os.Getenv(asKeeper) != "" || benchmarking() {
		get = sharedStart(name)
	}
	once, _ := sharedValues.LoadOrStore(name, sync.OnceValues(get))
	return once.(func() (string, error))() //nolint:errcheck // nothing else is stored
}

func benchmarking() bool { return flag.Lookup("test.bench").Value.String() != "" }

type keeperAnswer struct{ Value, Error string }

func askKeeper(name string) (_ string, err error) {
	if !mainCalled {
		return "", errors.New("a package that uses servers must call testbed.Main from its TestMain")
	}
	for range 2 { // a keeper that is just leaving hangs up, and the second try starts another
		var conn net.Conn
		if conn, err = dialKeeper(); err != nil {
			return "", fmt.Errorf("reach the keeper of the tests' servers: %w", err)
		}
		onExit(conn.Close)
		var answer keeperAnswer
		if err = errors.Join(json.NewEncoder(conn).Encode(name), json.NewDecoder(conn).Decode(&answer)); err != nil {
			continue
		}
		if answer.Error != "" {
			return "", errors.New(answer.Error)
		}
		return answer.Value, nil
	}
	return "", fmt.Errorf("ask the keeper of the tests' servers for %s: %w", name, err)
}

// dialKeeper connects to the run's keeper, and starts it if there is none.
func dialKeeper() (net.Conn, error) {
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("sluice-keepers-%d", os.Geteuid()))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	defer lock.Close()
	address := &net.UnixAddr{Net: "unix", Name: filepath.Join(dir, strconv.Itoa(os.Getppid()))}
	if conn, err := net.DialUnix("unix", nil, address); err == nil {
		return conn, nil
	}
	if err := startKeeper(address); err != nil {
		return nil, err
	}
	return net.DialUnix("unix", nil, address)
}

// startKeeper hands the keeper a socket that listens already, so that nobody has to wait for it to start.
func startKeeper(address *net.UnixAddr) error {
	_ = os.Remove(address.Name) // a keeper that was killed leaves its socket
	listener, err := net.ListenUnix("unix", address)
	if err != nil {
		return err
	}
	listener.SetUnlinkOnClose(false)
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return err
	}
	defer socket.Close()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self) //nolint:noctx // it outlives this process
	cmd.Env = append(os.Environ(), asKeeper+"="+strconv.Itoa(os.Getppid()))
	cmd.ExtraFiles = []*os.File{socket}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // Ctrl-C must leave it to clean up
	if err := cmd.Start(); err != nil {
		return err
	}
	return cmd.Process.Release()
}

// keep is the keeper's main function. run is the process id of `go test`.
func keep(run int) error {
	socket := os.NewFile(3, "socket")
	listener, err := net.FileListener(socket)
	if err = errors.Join(err, socket.Close()); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	changes := make(chan int) // in the number of connections
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			changes <- 1
			go func() {
				answer(conn)
				changes <- -1
			}()
		}
	}()
	connections, changed := 0, time.Now()
	for ctx.Err() == nil && (connections > 0 || syscall.Kill(run, 0) == nil && time.Since(changed) < keeperIdleTimeout) {
		select {
		case change := <-changes:
			connections, changed = connections+change, time.Now()
		case <-time.After(200 * time.Millisecond):
		}
	}
	return errors.Join(os.Remove(listener.Addr().String()), listener.Close(), exit())
}

// answer answers a connection's one question, and returns when the test binary at its other end has ended.
func answer(conn net.Conn) {
	defer conn.Close()
	questions := json.NewDecoder(conn)
	for name := ""; questions.Decode(&name) == nil; {
		value, err := shared(name)
		result := keeperAnswer{Value: value}
		if err != nil {
			result.Error = err.Error()
		}
		_ = json.NewEncoder(conn).Encode(result) // the test binary may have been killed
	}
}

// makeRunFolder makes the folder that holds the files of all the run's servers. It is in memory where there is room.
func makeRunFolder() (string, error) {
	const memory, neededBytes = "/dev/shm", 3 << 30
	parent := os.TempDir()
	var space syscall.Statfs_t
	if !benchmarking() && syscall.Statfs(memory, &space) == nil && space.Bavail*uint64(space.Bsize) > neededBytes { //nolint:gosec // a size is positive
		parent = memory
	}
	dir, err := os.MkdirTemp(parent, "sluice-test-")
	if err != nil {
		return "", err
	}
	onExit(func() error { return errors.Join(stopServersIn(dir), os.RemoveAll(dir)) })
	return dir, os.Chmod(dir, 0o711) //nolint:gosec // under root, some servers run as another user
}

// stopServersIn stops every PostgreSQL and Redis server below dir, including those of tests that were killed.
func stopServersIn(dir string) (failures error) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { // files vanish as their servers stop
		switch filepath.Base(path) {
		case "postmaster.pid":
			server, err := ownserver.NewPostgres(filepath.Dir(path))
			failures = errors.Join(failures, err, server.Crash(context.Background()))
		case "redis.pid":
			server, err := ownserver.NewRedis(filepath.Dir(path))
			failures = errors.Join(failures, err, server.Crash(context.Background()))
		}
		return nil
	})
	return failures
}

// newFolder makes a folder that lasts until the run ends.
func newFolder() (string, error) {
	parent, err := shared("folder")
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, "")
}

// copyFolder copies a server's files with their owners and modes.
func copyFolder(from, to string) error {
	if output, err := exec.CommandContext(context.Background(), "cp", "-Rp", from, to).CombinedOutput(); err != nil {
		return fmt.Errorf("copy %s: %w: %s", from, err, output)
	}
	return nil
}
