package audience_test

import (
	"context"
	"errors"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/internal/feature/audiences"
	"github.com/sluice/sluice/internal/feature/flows"
	"github.com/sluice/sluice/internal/feature/scripts"
	"github.com/sluice/sluice/internal/feature/tables"
	"github.com/sluice/sluice/internal/shell/program"
	"github.com/sluice/sluice/internal/shell/program/programtest"
	"github.com/sluice/sluice/worker"
)

func TestMain(m *testing.M) {
	handlers := []worker.Handler{worker.Type[string]("ping").Handler(ping), worker.Type[any]("peak").Handler(peakMemory)}
	programtest.Main(m, tables.New, audiences.New, scripts.New, flows.New, program.Users(handlers, []actions.Action{actions.New("outbox", outbox)}))
}

// outbox writes a member's key to a table, or goes wrong in the way that its record names.
func outbox(_ context.Context, _ struct{}, batch *actions.Batch) error {
	d := batch.Deliveries[0]
	named := func(way string) bool { return strings.Contains(string(d.Record), `"`+way+`"`) }
	switch {
	case named("call panics"):
		panic("in the call")
	case named("call exits"):
		runtime.Goexit()
	}
	batch.Commit = func(ctx context.Context, tx worker.Tx) error {
		tx.Count("written", 1)
		_, err := tx.ExecContext(ctx, `insert into outbox values (?)`, d.Key)
		switch {
		case named("commit panics"):
			panic("in the commit")
		case named("commit errs"):
			return errors.New("no room")
		case named("commit drops an error"):
			_, _ = tx.ExecContext(ctx, `select 1/0`)
		case named("commit fails"):
			tx.Fail("not this one")
		}
		return err
	}
	return nil
}

// ping calls a URL under the limit api.
func ping(ctx context.Context, task worker.Task, url string) error {
	return task.Limited(ctx, "API", 10*time.Second, func(ctx context.Context) error {
		return post(ctx, http.DefaultClient, url, `{"data": {"key": "ping"}}`)
	})
}

func post(ctx context.Context, client *http.Client, url, body string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}
