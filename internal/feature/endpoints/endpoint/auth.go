package endpoint

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
)

// maxClockSkew is how far a signed request's time may be from the server's.
const maxClockSkew = 5 * time.Minute

var (
	errNoCredentials    = fault.Unauthenticated.New("send the header Authorization, with AppCode or Signature")
	errWrongCredentials = fault.Unauthenticated.New("the credentials are wrong")

	signaturePattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^app=([^,\s]{1,400}), ?time=(\d{1,12}), ?nonce=([\w+/=.-]{8,100}), ?digest=([0-9a-fA-F]{64})$`)
	}) // lazy: compiling takes milliseconds
)

// identify authenticates a request, and returns its apps. There are several if apps share a code, or need no credentials.
func (s *Service) identify(ctx context.Context, c *catalogue, r *http.Request, body []byte) ([]*app, error) {
	header := r.Header.Get("Authorization")
	scheme, credentials, _ := strings.Cut(header, " ")
	switch credentials = strings.TrimSpace(credentials); {
	case header == "":
		return c.open, nil
	case strings.EqualFold(scheme, "AppCode"):
		if apps := c.codes[sha256.Sum256([]byte(credentials))]; apps != nil {
			return apps, nil
		}
		return nil, errWrongCredentials
	case strings.EqualFold(scheme, "Signature"):
		a, err := s.checkSignature(ctx, c, r, credentials, body)
		return []*app{a}, err
	}
	return nil, errNoCredentials
}

func (s *Service) checkSignature(ctx context.Context, c *catalogue, r *http.Request, credentials string, body []byte) (*app, error) {
	parts := signaturePattern().FindStringSubmatch(credentials)
	if parts == nil {
		return nil, fault.Unauthenticated.New("write Signature app=NAME, time=UNIX_SECONDS, nonce=8_TO_100_CHARACTERS, digest=HEX")
	}
	a, sent, nonce := c.apps[strings.ToLower(parts[1])], parts[2], parts[3]
	if a == nil || a.auth.Type != Signature {
		return nil, errWrongCredentials
	}
	key, err := s.Connections.Secrets.Value(a.auth.Secret)
	digest, _ := hex.DecodeString(parts[4]) // the pattern has checked it
	mac := hmac.New(sha256.New, []byte(key))
	fmt.Fprintf(mac, "%s\n%s\n%s\n%x\n%s\n%s", r.Method, r.URL.EscapedPath(), r.URL.RawQuery, sha256.Sum256(body), sent, nonce)
	if err != nil || !hmac.Equal(digest, mac.Sum(nil)) {
		return nil, errWrongCredentials
	}
	seconds, _ := strconv.ParseInt(sent, 10, 64) // as above
	at := time.Unix(seconds, 0)
	if time.Since(at).Abs() > maxClockSkew {
		return nil, fault.Unauthenticated.New("the request is stale: its time must be within %s of %d", maxClockSkew, time.Now().Unix())
	}
	// The nonce is keyed by the secret. The app's name would not do, because it is not signed and apps may share a secret.
	mac.Reset()
	mac.Write([]byte(nonce))
	return a, s.useNonce(ctx, mac.Sum(nil), at)
}

// useNonce records a nonce, and refuses a replay. The nonce is kept for twice maxClockSkew, because the servers' clocks may differ.
func (s *Service) useNonce(ctx context.Context, nonce []byte, at time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	if now, last := time.Now().Unix(), s.noncesPruned.Load(); now-last > 10 && s.noncesPruned.CompareAndSwap(last, now) {
		_, _ = s.DB.DB.ExecContext(ctx, `delete from sluice.app_nonce where expire_datetime < now()`) // if this fails, a later request deletes them
	}
	spent, err := s.DB.DB.ExecContext(ctx, `insert into sluice.app_nonce values ($1, $2) on conflict do nothing`, connect.Prepared, nonce, at.Add(2*maxClockSkew))
	if err != nil {
		return err
	}
	inserted, err := spent.RowsAffected()
	if err == nil && inserted == 0 {
		return fault.Unauthenticated.New("the request is a replay: its nonce has been used")
	}
	return err
}

// authorize returns the app that has a valid grant for e. With an error, it returns the app that was refused, if that is known.
func authorize(apps []*app, e *liveEndpoint, anonymous bool) (*app, error) {
	var expired *app
	for _, a := range apps {
		if a.grants[e].valid() {
			return a, nil
		} else if a.grants[e] != nil {
			expired = a
		}
	}
	switch {
	case expired != nil:
		return expired, fault.Forbidden.New("the grant for this endpoint has expired")
	case anonymous:
		return nil, errNoCredentials
	}
	return apps[0], fault.Forbidden.New("the app has no grant for this endpoint")
}
