// Package extractiontest plays the extractor in tests.
package extractiontest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
)

// Secret is the extractor's, and Env gives it to a process.
const (
	Secret = "whsec_bWFkZSB1cCBmb3IgdGhlIHRlc3RzIG9ubHk=" //nolint:gosec // made up
	Env    = "SLUICE_SECRET_EXTRACTOR=" + Secret
)

// Order is what Sluice has asked for.
type Order struct {
	ID            string          `json:"task_id"`
	CallbackURL   string          `json:"callback_url"`
	EntityCodes   []string        `json:"ext_entity_codes"`
	RelationCodes []string        `json:"ext_relation_codes"`
	Input         json.RawMessage `json:"input"`
}

// Accept answers with the external id "x" and the task's.
func Accept(w http.ResponseWriter, order Order) {
	fmt.Fprintf(w, `{"external_task_id": "x%s"}`, order.ID)
}

// Serve has answer take each order, which must be signed, and returns the document of the Extractor "postings".
// more is further fields of its spec.
func Serve(t testing.TB, more string, answer func(http.ResponseWriter, Order)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		verifier, _ := webhooks.NewWebhook(Secret)
		var order Order
		if assert.NoError(t, verifier.Verify(body, r.Header)) && assert.NoError(t, json.Unmarshal(body, &order)) {
			answer(w, order)
		}
	}))
	t.Cleanup(server.Close)
	return fmt.Sprintf(`{kind: Extractor, name: postings, spec: {url: %q, secret: "${secret:EXTRACTOR}", `+
		`entityCodes: [company, job, skill], relationCodes: [posts, requires], %s}}`, server.URL, more)
}

// Signed returns the headers of a callback.
func Signed(secret string, at time.Time, body string) http.Header {
	signer, _ := webhooks.NewWebhook(secret)
	signature, _ := signer.Sign("message", at, []byte(body))
	return http.Header{
		"Webhook-Id": {"message"}, "Webhook-Timestamp": {strconv.FormatInt(at.Unix(), 10)}, "Webhook-Signature": {signature},
	}
}

// Entity is a record. more is further fields, each with a comma before it.
func Entity(code, name, more string) string {
	return fmt.Sprintf(`{"kind": "entity", "code": %s, "name": %s%s}`, quoted(code), quoted(name), more)
}

// Relation is a record.
func Relation(fromCode, from, code, toCode, to, more string) string {
	return fmt.Sprintf(`{"kind": "relation", "code": %s, "from": {"code": %s, "name": %s}, "to": {"code": %s, "name": %s}%s}`,
		quoted(code), quoted(fromCode), quoted(from), quoted(toCode), quoted(to), more)
}

func quoted(text string) []byte {
	encoded, _ := json.Marshal(text)
	return encoded
}
