package server_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func TestARepeatWithAnIdempotencyKeyActsOnce(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "server")
	admin, operator := s.As("admin"), s.As("operator")
	admin.PostResources(`{kind: Task, name: t, spec: {type: say}}`)
	for _, row := range []struct {
		route, body, other string
		status             int
	}{
		{"POST /api/tasks", `{"type": "say", "args": 1}`, `{"type": "say", "args": 2}`, http.StatusCreated},
		{"POST /api/runs", `{"resource": "task/t"}`, `{"resource": "task/t", "force": true}`, http.StatusAccepted},
	} {
		c, before := admin.WithHeader("Idempotency-Key", row.route), s.Count(`sluice.task`)
		c.Want(http.StatusUnprocessableEntity, row.route, `{}`) // a refusal does not use the key up
		var repeats sync.WaitGroup
		answers := make([]webtest.Answer, 6)
		for i := range answers {
			repeats.Go(func() { answers[i] = c.Call(row.route, row.body) })
		}
		repeats.Wait()
		testbed.Exec(t, s.DB, `update sluice.task set status = 'CANCEL'`) // a key outlasts its task
		for _, a := range append(answers, c.Want(row.status, row.route, row.body)) {
			require.Equal(t, row.status, a.Status, a.Body)
			assert.Equal(t, answers[0].Text("id"), a.Text("id"))
		}
		assert.Contains(t, c.Want(http.StatusUnprocessableEntity, row.route, row.other).Body, "another request")
		assert.Equal(t, before+1, s.Count(`sluice.task`))

		assert.NotEqual(t, answers[0].Text("id"), operator.WithHeader("Idempotency-Key", row.route).Want(row.status, row.route, row.body).Text("id"))
		testbed.Exec(t, s.DB, `update sluice.form_submission set create_datetime = now() - interval '25 hours'`)
		assert.NotEqual(t, answers[0].Text("id"), c.Want(row.status, row.route, row.body).Text("id"))
		assert.Equal(t, 1, s.Count(`sluice.form_submission`))
	}
	admin.WithHeader("Idempotency-Key", "POST /api/runs").Want(http.StatusUnprocessableEntity, "POST /api/tasks", `{"type": "say"}`)
	admin.WithHeader("Idempotency-Key", strings.Repeat("k", 256)).Want(http.StatusBadRequest, "POST /api/tasks", `{"type": "say"}`)

	c := admin.WithHeader("Idempotency-Key", "token")
	secret := c.Want(http.StatusCreated, "POST /api/tokens", `{"role": "viewer", "user": "ada"}`).Text("token")
	require.NotEmpty(t, secret)
	c.Want(http.StatusConflict, "POST /api/tokens", `{"role": "viewer", "user": "ada"}`)
	assert.Zero(t, s.Count(`sluice.form_submission where position('`+secret+`' in page) > 0`))
}
