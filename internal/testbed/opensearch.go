package testbed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	openSearchVariable = "SLUICE_TEST_OPENSEARCH"
	nobody             = 65534
)

// openSearch is the one server of a test binary. The first test that needs it starts it.
var openSearch = sync.OnceValues(startOpenSearch)

// OpenSearchURL is that of a server without passwords, on which each test names indices of its own. It skips the test where
// none is installed.
func OpenSearchURL(t testing.TB) string {
	t.Helper()
	if os.Getenv(openSearchVariable) == "" {
		t.Skip(openSearchVariable + " is not set: `make test-all` installs OpenSearch and runs this test")
	}
	url, err := openSearch()
	require.NoError(t, err)
	return url
}

func startOpenSearch() (string, error) {
	dir, err := SharedDir()
	if err != nil {
		return "", err
	}
	prefix, state := filepath.Join(dir, "prefix"), filepath.Join(dir, "state")
	home := filepath.Join(prefix, "libexec", "opensearch")
	if err := mirror(os.Getenv(openSearchVariable), prefix); err != nil {
		return "", err
	}
	port, portErr := FreePort()
	nodePort, nodePortErr := FreePort()
	if err := errors.Join(portErr, nodePortErr, os.MkdirAll(filepath.Join(home, "plugins"), 0o755), os.Mkdir(state, 0o700)); err != nil { //nolint:gosec // another user reads it
		return "", err
	}
	// Without the launcher, which starts five more JVMs to work out these options.
	args := []string{"-Xms768m", "-Xmx768m", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-javaagent:" + home + "/agent/opensearch-agent.jar"}
	if !benchmarking() { // benchmarks get the optimising compiler
		args = append(args, "-XX:TieredStopAtLevel=1")
	}
	args = append(args, "-Djava.io.tmpdir="+state, "-Duser.home="+state, "-Dlog4j2.disable.jmx=true", "-Dopensearch.path.home="+home,
		"-Dopensearch.path.conf="+state+"/config", "-Dopensearch.distribution.type=tar", "-cp", home+"/lib/*", "org.opensearch.bootstrap.OpenSearch",
		"-Epath.data="+state+"/data", "-Epath.logs="+state+"/logs", "-Ediscovery.type=single-node", "-Enetwork.host=127.0.0.1",
		"-Ehttp.port="+port, "-Etransport.port="+nodePort, "-Ecluster.routing.allocation.disk.threshold_enabled=false")
	cmd := exec.CommandContext(context.Background(), filepath.Join(prefix, "lib", "jvm", "bin", "java"), args...)
	cmd.Dir, cmd.Env = state, []string{"LANG=C.UTF-8"}
	if err := os.CopyFS(filepath.Join(state, "config"), os.DirFS(filepath.Join(home, "config"))); err != nil {
		return "", err
	}
	if os.Geteuid() == 0 { // as whom it refuses to run
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		err := errors.Join(os.Chmod(dir, 0o711), os.Chown(state, nobody, nobody), os.Chown(state+"/config", nobody, nobody)) //nolint:gosec // to pass through
		if err != nil {
			return "", err
		}
	}
	url := "http://127.0.0.1:" + port
	return url, Daemon(cmd, dir, func() error {
		_, err := askOpenSearch(context.Background(), http.MethodGet, url+"/_cluster/health?wait_for_status=yellow", "")
		return err
	})
}

// mirror puts an installation where any user can reach it. An open file would not do, as it does for PostgreSQL: Java
// resolves its own path.
func mirror(from, to string) (err error) {
	for _, flags := range []string{"-al", "-a"} { // hard links cannot cross file systems
		var output []byte
		if output, err = exec.CommandContext(context.Background(), "cp", flags, from+"/.", to).CombinedOutput(); err == nil {
			return nil
		}
		err = errors.Join(fmt.Errorf("copy %s, which %s names: %w\n%.500s", from, openSearchVariable, err, output), os.RemoveAll(to))
	}
	return err
}

// AskOpenSearch sends a request that must succeed, and returns the answer.
func AskOpenSearch(t testing.TB, method, url, body string) []byte {
	t.Helper()
	answer, err := askOpenSearch(context.WithoutCancel(t.Context()), method, url, body) // clean-ups ask too
	require.NoError(t, err)
	return answer
}

func askOpenSearch(ctx context.Context, method, url, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %s", method, url, response.Status, answer)
	}
	return answer, err
}
