package action_test

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/actions/actiontest"
	"github.com/sluice/sluice/internal/core/action"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/secret"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/worker"
)

var signingKey = "whsec_" + base64.StdEncoding.EncodeToString([]byte("a made-up key of thirty-two byte"))

// receiver is a server whose address is the secret URL, and an action that knows its secrets.
type receiver struct {
	*httptest.Server
	t       *testing.T
	action  actions.Action
	secrets secret.Store

	mu       sync.Mutex
	requests []request
}

type request struct {
	*http.Request
	body []byte
}

func newReceiver(t *testing.T, answer http.HandlerFunc) *receiver {
	t.Helper()
	r, transport := &receiver{t: t}, action.NewTransport()
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, got *http.Request) {
		body, _ := io.ReadAll(got.Body)
		r.mu.Lock()
		r.requests = append(r.requests, request{got, body})
		r.mu.Unlock()
		if answer != nil {
			answer(w, got)
		}
	}))
	t.Cleanup(func() { transport.CloseIdleConnections(); r.Close() })
	r.secrets = secret.Store{"SLUICE_SECRET_URL": r.URL + "/made-up?key=made-up", "SLUICE_SECRET_KEY": signingKey, "SLUICE_SECRET_TOKEN": "made-up &/"}
	r.action = action.HTTP(transport, r.secrets)
	return r
}

func (r *receiver) got() []request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// call takes more fields of `with`, each after a comma.
func (r *receiver) call(ctx context.Context, with string, batch *actions.Batch) error {
	r.t.Helper()
	caller, err := r.action.Configure([]byte(`{"url": "${secret:URL}"` + with + `}`))
	require.NoError(r.t, err)
	return caller.Call(ctx, batch)
}

func one() *actions.Batch { return actiontest.Batch(actiontest.Deliveries()[0]) }

// list reads what is a list in a batch, and one item otherwise.
func list[T any](t *testing.T, body []byte) (items []T) {
	t.Helper()
	if body[0] != '[' {
		body = slices.Concat([]byte("["), body, []byte("]"))
	}
	require.NoError(t, json.Unmarshal(body, &items))
	return items
}

func TestHTTPConforms(t *testing.T) {
	t.Parallel()
	for name, with := range map[string]string{
		"standard": `{"url": "${secret:URL}"}`,
		"template": `{"url": "${secret:URL}", "body": {"data": {"id": "{{id}}", "key": "{{ key }}{{record.none}}", "record": "{{record}}"}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			actiontest.Run(t, func(t *testing.T) actiontest.Subject {
				var stalled atomic.Bool
				r := newReceiver(t, func(_ http.ResponseWriter, got *http.Request) {
					if stalled.Load() {
						<-got.Context().Done()
					}
				})
				effect := func(d *actions.Delivery) string { return d.Key + string(d.Record) }
				return actiontest.Subject{Action: r.action, With: with, Stall: func() { stalled.Store(true) }, Effect: effect, Effects: func() []string {
					byID := map[string]string{}
					for _, got := range r.got() {
						for _, event := range list[struct{ Data json.RawMessage }](t, got.body) {
							for _, d := range list[actions.Delivery](t, event.Data) {
								byID[cmp.Or(d.ID, got.Header.Get("webhook-id"))] = effect(&d)
							}
						}
					}
					return slices.Collect(maps.Values(byID))
				}}
			})
		})
	}
}

func TestBodies(t *testing.T) {
	t.Parallel()
	const (
		head   = `{"type":"audience.entered","timestamp":"2025-03-01T09:00:00Z","data":`
		member = `"audience":"actiontest","key":"1","sequence":1,"record":{"a":"\"%s\n{{key}}","n":9007199254740993,"l":[null]},"ext":{"pool":"x"}}`
	)
	for _, test := range []struct {
		template string
		size     int
		want     string
	}{
		{`null`, 1, head + `{` + member + `}`},
		{`null`, 2, head + `[{"id":"msg_actiontest_1",` + member + `]}`},
		{`{"n":"{{record.n}}","l":["{{record.l}}",1.0,"\"}}"]}`, 1, `{"n":9007199254740993,"l":[[null],1.0,"\"}}"]}`},
		{`{"a":"{{record.a}}","b":"{{record.a}}: {{record.n}}%"}`, 1, `{"a":"\"%s\n{{key}}","b":"\"%s\n{{key}}: 9007199254740993%"}`},
		{`["{{type}} {{audience}} {{timestamp}}","{{sequence}}","{{ext.pool}}"]`, 2, `[["audience.entered actiontest 2025-03-01T09:00:00Z",1,"x"]]`},
	} {
		r, batch := newReceiver(t, nil), one()
		batch.Size, batch.Ext, batch.Deliveries[0].Record = test.size, []byte(`{"pool":"x"}`), []byte(`{"a":"\"%s\n{{key}}","n":9007199254740993,"l":[null]}`)
		require.NoError(t, r.call(t.Context(), `, "body": `+test.template, batch))
		assert.Equal(t, test.want, string(r.got()[0].body))
	}

	r := newReceiver(t, nil)
	err := r.call(t.Context(), `, "body": ["a {{record.nope}}"]`, one())
	assert.Equal(t, "permanent: the step names record.nope, and its record has no nope", verdict(err))
	assert.Empty(t, r.got())
}

func TestASignatureVerifiesAndARepeatKeepsItsID(t *testing.T) {
	t.Parallel()
	verifier, err := webhooks.NewWebhook(signingKey)
	require.NoError(t, err)
	r, d := newReceiver(t, nil), actiontest.Deliveries()
	var ids []string
	for i, deliveries := range [][]*actions.Delivery{{d[5]}, {d[5]}, {d[6], d[7]}, {d[7], d[6]}, {d[6], d[8]}} {
		require.NoError(t, r.call(t.Context(), `, "secret": "${secret:KEY}"`, actiontest.Batch(deliveries...)))
		got := r.got()[i]
		require.NoError(t, verifier.Verify(got.body, got.Header))
		ids = append(ids, got.Header.Get("webhook-id"))
	}
	assert.Equal(t, []string{d[5].ID, ids[2], ids[4]}, slices.Compact(slices.Clone(ids)))
}

func TestHeaders(t *testing.T) {
	t.Parallel()
	r := newReceiver(t, nil)
	require.NoError(t, r.call(t.Context(), `, "method": "put", "headers": {"authorization": "Bearer ${secret:TOKEN}"}`, one()))
	got := r.got()[0]
	assert.Equal(t, "PUT /made-up?key=made-up", got.Method+" "+got.RequestURI)
	assert.Equal(t, "Bearer made-up &/", got.Header.Get("Authorization"))
	assert.ElementsMatch(t, []string{"Authorization", "Content-Length", "Content-Type", "User-Agent", "Webhook-Id", "Webhook-Timestamp"},
		slices.Collect(maps.Keys(got.Header)), "no signature without a secret")

	for userinfo, want := range map[string]string{"u:${secret:TOKEN}": "u:made-up &/", "${secret:TOKEN}": "made-up &/:"} {
		require.NoError(t, r.call(t.Context(), `, "url": "`+strings.Replace(r.URL, "//", "//"+userinfo+"@", 1)+`"`, one()))
		user, password, _ := r.got()[len(r.got())-1].BasicAuth()
		assert.Equal(t, want, user+":"+password)
	}
}

func verdict(err error) string {
	_, permanent := errors.AsType[*worker.PermanentError](err)
	switch pause, paused := errors.AsType[*worker.SnoozeError](err); {
	case err == nil:
		return "delivered"
	case paused:
		return "pause " + pause.Delay.String()
	case permanent:
		return "permanent: " + err.Error()
	case fault.KindOf(err) == fault.Invalid:
		return "broken: " + err.Error()
	default:
		return "retry: " + err.Error()
	}
}

func TestAnswers(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		status           int
		retryAfter, want string
	}{
		{200, "", "delivered"},
		{202, "5", "delivered"},
		{302, "", "permanent: HTTP 302 why"},
		{307, "", "permanent: HTTP 307 why"},
		{400, "5", "permanent: HTTP 400 why"},
		{408, "", "retry: HTTP 408 why"},
		{429, "", "retry: HTTP 429 why"},
		{500, "soon", "retry: HTTP 500 why"},
		{503, "-1", "retry: HTTP 503 why"},
		{503, "Sat, 01 Mar 2025 08:00:00 GMT", "retry: HTTP 503 why"},
		{429, "5", "pause 5s"},
		{503, "Sat, 01 Mar 2025 09:02:00 GMT", "pause 2m0s"},
		{429, "99999999999999999999", "pause 1h0m0s"},
	} {
		r, batch := newReceiver(t, func(w http.ResponseWriter, _ *http.Request) {
			maps.Copy(w.Header(), http.Header{"Retry-After": {test.retryAfter}, "Location": {"/moved"}, "Date": {"Sat, 01 Mar 2025 09:00:00 GMT"}})
			w.WriteHeader(test.status)
			fmt.Fprintln(w, "why")
		}), one()
		assert.Equal(t, test.want, verdict(r.call(t.Context(), "", batch)))
		assert.Equal(t, fmt.Sprint("HTTP ", test.status, " why"), batch.Deliveries[0].Reply)
		assert.Len(t, r.got(), 1)
	}
}

func TestABadReceiverCostsAtMostOneCall(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		head, again, want string
		timesOut          bool
	}{
		"hangs":               {"", "", "retry: no answer from", true},
		"hangs in its reply":  {"HTTP/1.1 500 \r\n\r\nso", "", "retry: ", true},
		"replies without end": {"HTTP/1.1 200 \r\n\r\n", "more ", "delivered", false},
		"has endless headers": {"HTTP/1.1 200 \r\n", "A: b\r\n", "retry: no answer from", false},
		"switches protocols":  {"HTTP/1.1 101 \r\nConnection: upgrade\r\nUpgrade: other\r\n\r\n", "", "permanent: HTTP 101", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, timeOut := context.WithCancel(t.Context())
			defer timeOut()
			closed := make(chan struct{})
			r, batch := newReceiver(t, func(w http.ResponseWriter, _ *http.Request) {
				defer close(closed)
				conn, _, err := http.NewResponseController(w).Hijack()
				if !assert.NoError(t, err) {
					return
				}
				defer conn.Close()
				for _, err = io.WriteString(conn, test.head); err == nil && test.again != ""; {
					_, err = io.WriteString(conn, strings.Repeat(test.again, 1000))
				}
				if test.timesOut {
					timeOut()
				}
				_, _ = io.Copy(io.Discard, conn)
			}), one()
			returned := make(chan error, 1)
			go func() { returned <- r.call(ctx, "", batch) }()
			assert.Contains(t, verdict(testbed.Receive(t, returned)), test.want)
			testbed.Receive(t, closed)
			assert.Len(t, r.got(), 1)
			assert.Less(t, len(batch.Deliveries[0].Reply), 17<<10)
		})
	}
}

func TestSecretsAreInNoErrorOrReply(t *testing.T) {
	t.Parallel()
	r := newReceiver(t, func(w http.ResponseWriter, got *http.Request) {
		http.Error(w, "cannot POST "+got.RequestURI+" as "+got.Header.Get("Authorization"), http.StatusNotFound)
	})
	r.secrets["SLUICE_SECRET_BAD"] = "made-up\n!"
	check := func(with, want string) {
		batch := one()
		got := verdict(r.call(t.Context(), with, batch))
		assert.Contains(t, got, want)
		assert.NotContains(t, got+batch.Deliveries[0].Reply, "made-up")
	}
	for with, want := range map[string]string{
		`, "headers": {"Authorization": "Bearer ${secret:TOKEN}"}`:                   "cannot POST [secret]?[secret] as Bearer [secret]",
		`, "url": "` + r.URL + `/a/${secret:TOKEN}"`:                                 "cannot POST /a/[secret] as",
		`, "url": "` + strings.Replace(r.URL, "//", "//u:${secret:TOKEN}@", 1) + `"`: "as Basic [secret]",
		`, "url": "${secret:BAD}"`:                                                   "broken: ${secret:BAD} is not an http",
		`, "headers": {"A": "${secret:BAD}"}`:                                        "broken: the secret or the parameter in the header A",
		`, "secret": "${secret:BAD}"`:                                                "broken: SLUICE_SECRET_BAD is not a signing secret",
		`, "secret": "${secret:NONE}"`:                                               "broken: SLUICE_SECRET_NONE is not set",
	} {
		check(with, want)
	}
	r = newReceiver(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	check("", "retry: no answer from")
}
