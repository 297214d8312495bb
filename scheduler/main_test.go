package scheduler_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/sluice/sluice/internal/feature/audiences"
	"github.com/sluice/sluice/internal/feature/flows"
	"github.com/sluice/sluice/internal/feature/scripts"
	"github.com/sluice/sluice/internal/feature/tables"
	"github.com/sluice/sluice/internal/shell/program"
	"github.com/sluice/sluice/internal/shell/program/programtest"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/worker"
)

func TestMain(m *testing.M) {
	handlers := []worker.Handler{markTask.Handler(markArgs), worker.Type[[]json.RawMessage]("spawn").Handler(spawnMarks)}
	programtest.Main(m, tables.New, scripts.New, flows.New, audiences.New, program.Users(handlers, nil))
}

const markTask = worker.Type[json.RawMessage]("mark")

func spawnMarks(ctx context.Context, task worker.Task, marks []json.RawMessage) error {
	return task.Finish(ctx, func(_ context.Context, tx worker.Tx) error {
		for _, mark := range marks {
			tx.Spawn(markTask.Request(mark))
		}
		return nil
	})
}

func markArgs(ctx context.Context, task worker.Task, args json.RawMessage) error {
	return task.Finish(ctx, func(ctx context.Context, tx worker.Tx) error {
		_, err := tx.ExecContext(ctx, `insert into mark (what) values (?)`, string(args))
		return err
	})
}

// site runs the program. Its scripts leave marks, and fail while the table broken names them.
type site struct {
	*testbed.Site
	t *testing.T
}

func newSite(t *testing.T) *site {
	s := &site{testbed.NewSite(t), t}
	s.exec(`create table mark (id serial, what text); create table broken (what text)`)
	return s
}

func (s *site) exec(query string, args ...any) {
	s.t.Helper()
	testbed.Exec(s.t, s.DB, query, args...)
}

func (s *site) texts(query string, args ...any) []string {
	s.t.Helper()
	return testbed.Value[[]string](s.t, s.DB, query, args...)
}

func (s *site) until(query string) {
	s.t.Helper()
	testbed.UntilSQL(s.t, s.DB, query)
}

// marks returns those since it was last asked, in their order.
func (s *site) marks() []string {
	s.t.Helper()
	return s.texts(`with taken as (delete from mark returning *) select what from taken order by id`)
}

func document(kind, name, spec string) string {
	return fmt.Sprintf("kind: %s\nname: %s\nspec: {%s}", kind, name, spec)
}

// marker is a script that leaves its name as a mark. more is the rest of its spec.
func marker(name, more string) string {
	return document("Script", name, fmt.Sprintf(`sql: "insert into mark (what) values ('%s'); select 1 / (1 - count(*)) from broken where what = '%[1]s'", %s`, name, more))
}

// The JSON that scripts rely on, spelled out here so that a renamed key fails.
type report struct {
	ID, Status, Trigger string
	Counters            map[string]int
	Params              map[string]any
	Problems            []struct{ Error string }
	Groups              []struct {
		Name, Status string
		Members      []struct{ Resource, Status string }
	}
}

// command runs one that starts a run, and must exit with that status.
func (s *site) command(status int, args ...string) report {
	s.t.Helper()
	return testbed.JSON[report](s.t, s.Run(status, append(args, "--json")...))
}
