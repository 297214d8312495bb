package channel_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/channel"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// token is a robot's, or a mail server's password.
const token = "made-up-token"

func notice() models.Notice {
	return models.Notice{
		ID: "n1", Channel: "ops", Occasion: models.OnFailure, Resource: "plan/alpha", RunID: "r1",
		Title: "plan/alpha 失败", Detail: "第 3 行有误", Link: "https://sluice.test/runs/r1",
		Created: time.Date(2026, 3, 1, 1, 0, 0, 0, time.UTC),
	}
}

// target is a channel, and a server of the test's own that it names by the secret URL.
type target struct {
	spec   *channel.Spec
	sender channel.Sender
	// shown has the text of each message that the server accepted, as its readers see it.
	shown chan string
}

func (to target) send(t *testing.T, n models.Notice) error {
	t.Helper()
	return to.sender.Send(t.Context(), to.spec, n)
}

func (to target) editURL(old, replacement string) {
	to.sender.Secrets["SLUICE_SECRET_URL"] = strings.Replace(to.sender.Secrets["SLUICE_SECRET_URL"], old, replacement, 1)
}

// mood is how a server behaves.
type mood struct {
	// busy fails for now, and repeats the token as it does.
	busy bool
	// hung, if set, is told of a message that will get no answer.
	hung chan struct{}
}

func requireFailure(t *testing.T, err error, permanent bool, cause string) {
	t.Helper()
	require.ErrorContains(t, err, cause)
	_, isPermanent := errors.AsType[*worker.PermanentError](err)
	assert.Equal(t, permanent, isPermanent, "whether this is permanent: %s", err)
	assert.NotErrorAs(t, err, new(*worker.SnoozeError))
	assert.NotContains(t, err.Error(), token)
}

func requirePermanent(t *testing.T, err error, cause string) {
	t.Helper()
	requireFailure(t, err, true, cause)
}

func requirePassing(t *testing.T, err error, cause string) {
	t.Helper()
	requireFailure(t, err, false, cause)
}
