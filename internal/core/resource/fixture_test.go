package resource_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/secret"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

func TestMain(m *testing.M) { testbed.Main(m) }

var (
	admin    = access.Actor{Name: "ada", Role: access.Admin}
	operator = access.Actor{Name: "otto", Role: access.Operator}
	viewer   = access.Actor{Name: "vi", Role: access.Viewer}
)

// pump is the spec of a kind that runs, and that operators write.
type pump struct {
	Tank   string          `json:"tank,omitempty"`
	Note   string          `json:"note,omitempty"`
	Rate   int             `json:"rate,omitempty"`
	Quiet  bool            `json:"quiet,omitempty"`
	Since  timing.Date     `json:"since,omitempty"`
	Valves []valve         `json:"valves,omitempty"`
	Extra  json.RawMessage `json:"extra,omitempty"`
	resource.Runnable
}

type valve struct {
	Name string `json:"name"`
}

// tank is the spec of a kind that only admins write.
type tank struct {
	Token secret.Ref `json:"token,omitempty"`
}

// pumps keeps the table mirror in step, and fails to save a pump whose note is "jam".
var pumps = resource.Kind[pump]{
	Name: "Pump", Writer: access.Operator,
	Check: func(spec *pump, c *resource.Checker) {
		if spec.Tank != "" {
			c.Refers("tank", "Tank", spec.Tank)
		}
		for i, v := range spec.Valves {
			if v.Name == "" {
				c.Problem(fmt.Sprintf("valves[%d].name", i), "it is required")
			}
		}
	},
	Saved: func(ctx context.Context, tx *engine.Tx, r *models.Resource, spec *pump) error {
		if spec.Note == "jam" {
			return errors.New("jammed")
		}
		_, err := tx.ExecContext(ctx, `insert into mirror (event) values (?)`, fmt.Sprint("saved ", r.Name, " ", r.Version))
		return err
	},
	Deleted: func(ctx context.Context, tx *engine.Tx, r *models.Resource) error {
		_, err := tx.ExecContext(ctx, `insert into mirror (event) values (?)`, "deleted "+r.Name)
		return err
	},
	Start: func(_ context.Context, _ *engine.Tx, _ *models.Resource, spec *pump, _ resource.RunOptions) (engine.RunRequest, error) {
		return engine.RunRequest{Tasks: []worker.Request{{Type: "PUMP", Args: spec.Rate}}}, nil
	},
}

var tanks = resource.Kind[tank]{Name: "Tank", Writer: access.Admin, Check: func(*tank, *resource.Checker) {}}

type fixture struct {
	*resource.Store
	db *bun.DB
}

// newFixture takes kinds that stand in for its own of the same name.
func newFixture(t *testing.T, kinds ...resource.AnyKind) fixture {
	t.Helper()
	db := testbed.DB(t)
	testbed.Exec(t, db, `create table mirror (id serial, event text)`)
	e := engine.New(engine.Config{DB: db, Redis: testbed.Redis(t), Log: testbed.Logger(t)})
	config := resource.Config{DB: db, Engine: e, Redact: func(text string) string { return text }, Timezone: "Europe/Berlin"}
	return fixture{resource.NewStore(config, append(kinds, pumps, tanks)...), db}
}

func file(content string) resource.File {
	return resource.File{Name: "f.yaml", Content: []byte(content)}
}

// pumpWith is a document whose spec, in flow style, is on line 3.
func pumpWith(name, spec string) string {
	return "kind: Pump\nname: " + name + "\nspec: {" + spec + "}\n---\n"
}

func tankNamed(name string) string { return "kind: Tank\nname: " + name + "\n---\n" }

func summary(changes []resource.Changed) []string {
	var lines []string
	for _, c := range changes {
		lines = append(lines, fmt.Sprint(c.Resource, " ", c.Change, " ", c.Version))
	}
	return lines
}

func (f fixture) apply(t *testing.T, content string) []string {
	t.Helper()
	changes, err := f.Apply(t.Context(), admin, file(content))
	require.NoError(t, err)
	return summary(changes)
}

func (f fixture) delete(t *testing.T, refs ...string) []string {
	t.Helper()
	changes, err := f.Delete(t.Context(), admin, refs...)
	require.NoError(t, err)
	return summary(changes)
}

func (f fixture) get(t *testing.T, ref string) *models.Resource {
	t.Helper()
	found, err := f.Get(t.Context(), viewer, ref)
	require.NoError(t, err)
	return found
}

func (f fixture) problems(t *testing.T, content string) resource.Problems {
	t.Helper()
	_, err := f.Apply(t.Context(), admin, file(content))
	requireFault(t, err, fault.Invalid, "nothing was applied")
	var problems resource.Problems
	require.ErrorAs(t, err, &problems)
	return problems
}

func (f fixture) audit(t *testing.T) []string {
	t.Helper()
	return testbed.Value[[]string](t, f.db, `select concat_ws(' ', actor, action, target) from sluice.audit_log order by id`)
}

func (f fixture) mirror(t *testing.T) []string {
	t.Helper()
	return testbed.Value[[]string](t, f.db, `select event from mirror order by id`)
}

func requireFault(t *testing.T, err error, kind fault.Kind, message string) {
	t.Helper()
	require.ErrorContains(t, err, message)
	require.Equal(t, kind, fault.KindOf(err), err)
}
