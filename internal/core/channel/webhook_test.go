package channel_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/secret"
	"github.com/sluice/sluice/internal/testbed"
)

func TestAWebhookGetsTheNoticeAsAnEvent(t *testing.T) {
	t.Parallel()
	headers, bodies := make(chan http.Header, 1), make(chan []byte, 1)
	to := answering(t, "webhook", func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		headers <- r.Header
		bodies <- body
	})
	to.spec.Secret, to.spec.Headers = "", map[string]secret.Text{"Authorization": "Bearer ${secret:KEY}"}
	require.NoError(t, to.send(t, notice()))

	header := testbed.Receive(t, headers)
	assert.Equal(t, "n1", header.Get("Webhook-Id"))
	assert.Equal(t, "Bearer "+signingKey, header.Get("Authorization"))
	assert.Empty(t, header.Get("Webhook-Signature"))
	assert.JSONEq(t, `{"type": "notice.failure", "timestamp": "2026-03-01T01:00:00Z", "data": {
		"id": "n1", "channel": "ops", "occasion": "failure", "resource": "plan/alpha", "run_id": "r1", "title": "plan/alpha 失败",
		"detail": "第 3 行有误", "link": "https://sluice.test/runs/r1", "created_at": "2026-03-01T01:00:00Z"}}`, string(testbed.Receive(t, bodies)))
}

func TestALongReplyIsCutInTheError(t *testing.T) {
	t.Parallel()
	err := answering(t, "webhook", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, strings.Repeat("页", 5000), http.StatusBadGateway)
	}).send(t, notice())
	requirePassing(t, err, "HTTP 502 页")
	assert.Len(t, []rune(err.Error()), 500)
}

func TestAnAnswerThatIsNotHTTPGivesNoTokenAway(t *testing.T) {
	t.Parallel()
	err := answering(t, "webhook", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if conn, _, err := http.NewResponseController(w).Hijack(); assert.NoError(t, err) {
			_, _ = io.WriteString(conn, r.RequestURI+"\r\n\r\n")
			_ = conn.Close()
		}
	}).send(t, notice())
	requirePassing(t, err, "[secret]")
}
