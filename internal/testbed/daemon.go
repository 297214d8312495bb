package testbed

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// A Java server takes this long to start on a busy machine.
const startPatience = 5 * time.Minute

// atExit is what Main does once the tests have run.
var atExit struct {
	sync.Mutex
	steps []func() error
}

func onExit(step func() error) {
	atExit.Lock()
	defer atExit.Unlock()
	atExit.steps = append(atExit.steps, step)
}

func exit() (err error) {
	for i := len(atExit.steps) - 1; i >= 0; i-- {
		err = errors.Join(err, atExit.steps[i]())
	}
	return err
}

// SharedDir makes a folder that lasts until the test binary ends.
func SharedDir() (string, error) {
	dir, err := os.MkdirTemp("", "sluice-test-")
	if err == nil {
		onExit(func() error { return os.RemoveAll(dir) })
	}
	return dir, err
}

// FreePort returns one on the loopback address, for a server that cannot be asked to pick its own.
func FreePort() (string, error) {
	listener, err := (&net.ListenConfig{}).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, err
}

// Daemon starts a server that a test binary's tests share, and waits until ready returns nil. Its output goes to a file in
// dir. It is killed, with its children, when the binary ends.
func Daemon(cmd *exec.Cmd, dir string, ready func() error) error {
	_, err := startDaemon(cmd, dir, ready)
	return err
}

// startDaemon is Daemon, and returns a function that kills the server sooner.
func startDaemon(cmd *exec.Cmd, dir string, ready func() error) (kill func(), err error) {
	log, err := os.Create(filepath.Join(dir, "daemon.log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Setpgid = log, log, true
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait() // its log says more than its status
	}()
	kill = sync.OnceFunc(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // it may have died
		<-exited
	})
	onExit(func() error { kill(); return nil })
	deadline, poll := time.After(startPatience), time.NewTicker(50*time.Millisecond)
	defer poll.Stop()
	for err = ready(); err != nil; err = ready() {
		select {
		case <-poll.C:
			continue
		case <-exited:
		case <-deadline:
		}
		output, _ := os.ReadFile(log.Name())
		return kill, fmt.Errorf("%s did not start: %w\n%s", cmd.Path, err, output[max(0, len(output)-4000):])
	}
	return kill, nil
}
