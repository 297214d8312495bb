package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/secret"
)

// maxClockSkew is how far a signed call's time may be from ours.
const maxClockSkew = 5 * time.Minute

// Signature holds the signature headers of a call. It replaces the library's Verify, which needs two copies of the body in memory.
type Signature struct {
	id         string
	time       int64
	signatures []string
}

// ParseSignature reads a call's signature headers. It refuses a call that is unsigned or stale, before the body is read.
func ParseSignature(header http.Header, now time.Time) (Signature, error) {
	for _, name := range []string{webhooks.HeaderWebhookID, webhooks.HeaderWebhookTimestamp, webhooks.HeaderWebhookSignature} {
		if header.Get(name) == "" {
			return Signature{}, fault.Unauthenticated.New("the call has no signature: the header %s is missing", name)
		}
	}
	seconds, err := strconv.ParseInt(header.Get(webhooks.HeaderWebhookTimestamp), 10, 64)
	if err != nil {
		return Signature{}, fault.Unauthenticated.New("the signature's %s is not a number of seconds since 1970", webhooks.HeaderWebhookTimestamp)
	}
	if seconds < now.Add(-maxClockSkew).Unix() || seconds > now.Add(maxClockSkew).Unix() {
		return Signature{}, fault.Unauthenticated.New("the signature is stale: its %s is %d, which is over %.0f minutes from the server's %d",
			webhooks.HeaderWebhookTimestamp, seconds, maxClockSkew.Minutes(), now.Unix())
	}
	return Signature{header.Get(webhooks.HeaderWebhookID), seconds, strings.Fields(header.Get(webhooks.HeaderWebhookSignature))}, nil
}

// Verify reports whether the body was signed with a key.
func (s Signature) Verify(key []byte, body io.Reader) (bool, error) {
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%d.", s.id, s.time)
	_, err := io.Copy(mac, body)
	want := []byte("v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	return slices.ContainsFunc(s.signatures, func(given string) bool { return hmac.Equal([]byte(given), want) }), err
}

// SigningKey returns the signing key in a secret, and nil for the empty Ref.
func SigningKey(secrets secret.Store, ref secret.Ref) ([]byte, error) {
	value, err := secrets.Value(ref)
	if value == "" {
		return nil, err
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(value, "whsec_"))
	if err != nil || len(key) == 0 {
		return nil, fault.Invalid.New("%s is not a signing secret: make one with `echo whsec_$(openssl rand -base64 32)`", ref.Variable())
	}
	return key, nil
}
