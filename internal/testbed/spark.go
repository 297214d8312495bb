package testbed

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// SparkToken is what the Spark server asks of every client.
const SparkToken = "tide-and-weir==" //nolint:gosec // of a server that lives as long as a test

// spark is the one server of a test binary. The first test that needs it starts it.
var spark = sync.OnceValues(startSpark)

// SparkURL is that of a Spark Connect server, with its token. SLUICE_TEST_SPARK_MASTER may name another master than
// local[2], such as local-cluster[2,1,1024], whose executors are processes of their own.
func SparkURL(t testing.TB) string {
	t.Helper()
	if os.Getenv("SLUICE_TEST_SPARK") == "" {
		t.Skip("it needs Spark, which `make test-all` installs")
	}
	server, err := spark()
	require.NoError(t, err)
	return "sc://" + server.connect + "/;token=" + SparkToken
}

// SparkTasks is how many tasks the executors are running, for any test.
func SparkTasks(t testing.TB) (tasks int) {
	t.Helper()
	server, err := spark()
	require.NoError(t, err)
	get := func(path string, into any) {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+server.ui+"/api/v1/applications"+path, nil)
		require.NoError(t, err)
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		require.NoError(t, json.NewDecoder(response.Body).Decode(into))
	}
	var (
		applications []struct{ ID string }
		executors    []struct{ ActiveTasks int }
	)
	get("", &applications)
	get("/"+applications[0].ID+"/executors", &executors)
	for _, executor := range executors {
		tasks += executor.ActiveTasks
	}
	return tasks
}

// sparkServer is a server's addresses.
type sparkServer struct{ connect, ui string }

func startSpark() (server sparkServer, err error) {
	ctx, prefix := context.Background(), os.Getenv("SLUICE_TEST_SPARK")
	homes, _ := filepath.Glob(filepath.Join(prefix, "lib", "python*", "site-packages", "pyspark")) // the pattern is sound
	if len(homes) == 0 {
		return server, fmt.Errorf("SLUICE_TEST_SPARK names %s, which has no pyspark: `make test-all` installs it", prefix)
	}
	dir, err := SharedDir()
	if err != nil {
		return server, err
	}
	port, err := FreePort()
	if err != nil {
		return server, err
	}
	uiPort, err := FreePort()
	if err != nil {
		return server, err
	}
	// Short queries end before the optimizing compiler would have paid for itself.
	java := "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC -XX:-UsePerfData -Djava.io.tmpdir=" + dir
	args := []string{"--class", "org.apache.spark.sql.connect.service.SparkConnectServer"}
	for _, setting := range []string{
		"master=" + cmp.Or(os.Getenv("SLUICE_TEST_SPARK_MASTER"), "local[2]"), "driver.memory=2g",
		"ui.port=" + uiPort, "ui.liveUpdate.period=0", "ui.showConsoleProgress=false", "log.level=WARN",
		"driver.host=127.0.0.1", "driver.bindAddress=127.0.0.1", "connect.grpc.binding.address=127.0.0.1", "connect.grpc.binding.port=" + port,
		"connect.authenticate.token=" + SparkToken, "local.dir=" + dir, "sql.warehouse.dir=" + filepath.Join(dir, "warehouse"),
		"sql.catalogImplementation=in-memory", "sql.shuffle.partitions=2", "sql.ui.explainMode=simple",
		"sql.files.ignoreCorruptFiles=true", "sql.files.ignoreMissingFiles=true", // which a reader must not inherit
		"driver.extraJavaOptions=" + java, "executor.extraJavaOptions=" + java,
	} {
		args = append(args, "--conf", "spark."+setting)
	}
	cmd := exec.CommandContext(ctx, filepath.Join(homes[0], "bin", "spark-submit"), append(args, "spark-internal")...)
	cmd.Dir, cmd.Env = dir, []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "LC_ALL=C.UTF-8", "JAVA_HOME=" + filepath.Join(prefix, "lib", "jvm"), "SPARK_HOME=" + homes[0],
		"SPARK_LOCAL_IP=127.0.0.1", "SPARK_LOCAL_HOSTNAME=127.0.0.1", "SPARK_SCALA_VERSION=2.13",
	}
	server = sparkServer{connect: "127.0.0.1:" + port, ui: "127.0.0.1:" + uiPort}
	return server, Daemon(cmd, dir, func() error {
		conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", server.connect)
		if err != nil {
			return err
		}
		defer conn.Close()
		// Its port takes connections before it answers them, so this waits for its side of HTTP/2's greeting.
		if _, err := io.WriteString(conn, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"); err != nil {
			return err
		}
		if err := conn.SetReadDeadline(time.Now().Add(Patience)); err != nil {
			return err
		}
		_, err = conn.Read(make([]byte, 1))
		return err
	})
}
