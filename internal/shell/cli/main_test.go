package cli_test

import (
	"context"
	"errors"
	"os"
	"testing"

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
	programtest.Main(m, program.Users(handlers, nil))
}

// The JSON that scripts rely on, spelled out here so that a renamed key fails.
type (
	run struct {
		ID       string `json:"id"`
		Status   string `json:"status"`
		Resource string `json:"resource"`
		Trigger  string `json:"trigger"`
		CauseID  string `json:"cause_id"`
	}
	task struct {
		ID, Type, Status, Outcome, Error string
		RunID                            string `json:"run_id"`
		Duplicate                        bool
		History                          []struct{ Result, Log string }
	}
)
