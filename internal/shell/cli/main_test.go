package cli_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/audiences"
	"github.com/sluice/sluice/internal/feature/endpoints"
	"github.com/sluice/sluice/internal/feature/flows"
	"github.com/sluice/sluice/internal/feature/graphs"
	"github.com/sluice/sluice/internal/feature/pipelines"
	"github.com/sluice/sluice/internal/feature/scripts"
	"github.com/sluice/sluice/internal/feature/tables"
	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/shell/program"
	"github.com/sluice/sluice/internal/shell/program/programtest"
	"github.com/sluice/sluice/worker"
)

func TestMain(m *testing.M) {
	handlers := []worker.Handler{
		worker.Type[string]("say").Handler(func(ctx context.Context, task worker.Task, words string) error {
			task.Log().InfoContext(ctx, "saying "+words)
			return nil
		}),
		worker.Type[any]("moody").Handler(func(context.Context, worker.Task, any) error {
			if os.Getenv("MOOD") != "good" {
				return errors.New("not with " + os.Getenv("SLUICE_SECRET_KEY"))
			}
			return nil
		}),
		worker.Type[any]("wait").Handler(func(ctx context.Context, _ worker.Task, _ any) error {
			if os.Getenv("MOOD") != "good" {
				<-ctx.Done()
			}
			return ctx.Err()
		}),
		worker.Type[any]("poison").Handler(func(context.Context, worker.Task, any) error {
			os.Exit(9)
			return nil
		}),
		worker.Type[any]("innocent").Handler(func(ctx context.Context, task worker.Task, _ any) error {
			return task.Finish(ctx, func(ctx context.Context, tx worker.Tx) error {
				_, err := tx.ExecContext(ctx, `select pg_sleep(0.3)`) // long enough to be there when the poison strikes
				return err
			})
		}),
	}
	programtest.Main(m, tables.New, audiences.New, scripts.New, flows.New, graphs.New, pipelines.New, endpoints.New, program.Users(handlers, nil))
}

// repository writes made-up days from 2025-03-01, and returns their folder. Each has four archives.
func repository(t *testing.T, days int) string {
	t.Helper()
	archives, err := sample.Generate(sample.Shape{Seed: 1, First: time.Date(2025, 3, 1, 0, 0, 0, 0, time.UTC), Days: days, Jobs: 100})
	require.NoError(t, err)
	dir := filepath.Join(t.TempDir(), "data")
	require.NoError(t, archives.Write(dir))
	return dir
}

func write(t *testing.T, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

// The JSON that scripts rely on, spelled out here so that a renamed key fails.
type (
	run struct {
		ID       string `json:"id"`
		Status   string `json:"status"`
		Resource string `json:"resource"`
		Trigger  string `json:"trigger"`
		CauseID  string `json:"cause_id"`

		Read, Inserted, Updated, Unchanged, Duplicate, Rejected int

		Counters map[string]int `json:"counters"`
		Problems []struct{ Summary, Error string }
	}
	task struct {
		ID, Type, Status, Outcome, Error string
		RunID                            string `json:"run_id"`
		Duplicate                        bool
		History                          []struct{ Result, Log string }
	}
)
