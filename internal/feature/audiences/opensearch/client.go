package opensearch

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/opensearch-project/opensearch-go/v4/opensearchtransport"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
)

const (
	dialTimeout = 5 * time.Second
	// releaseTimeout bounds the requests that free a scroll or a point in time, or cancel a search.
	releaseTimeout = 5 * time.Second
	maxErrorBytes  = 1 << 20

	labelHeader = "X-Opaque-Id"
)

// client talks to the one address in a URL. It retries no request, because a repeated scroll would skip a page.
type client struct {
	transport *opensearchtransport.Client
	// unauthorized says what is wrong if the server answers 401.
	unauthorized string
	label        string // marks its searches in the server's list of tasks
	// sawElasticHeader is set by a response of Elasticsearch 7.14 or later, which names its product to any user whom it accepts.
	sawElasticHeader atomic.Bool
}

func dial(address string) (*client, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http" { // the parser's message would quote the password
		return nil, fault.Invalid.New("the URL is not of the form https://user:password@host:9200")
	}
	trusted, err := takeCA(parsed)
	if err != nil {
		return nil, err
	}
	c := &client{label: "sluice-" + models.NewID()}
	header := http.Header{labelHeader: {c.label}}
	switch password, _ := parsed.User.Password(); {
	case parsed.User.Username() != "":
		c.unauthorized = "the server refused the password of the user " + parsed.User.Username()
	case password != "":
		c.unauthorized, parsed.User = "the server refused the API key: it may have expired", nil
		header.Set("Authorization", "ApiKey "+encodedKey(password))
	default:
		c.unauthorized = "the server asks for a password or an API key, and the URL has none: begin it with https://USER:PASSWORD@ or https://:KEY@"
	}
	transport := connect.NewTransport(dialTimeout)
	transport.TLSClientConfig, transport.ForceAttemptHTTP2 = &tls.Config{RootCAs: trusted}, false
	c.transport, err = opensearchtransport.New(opensearchtransport.Config{
		URLs: []*url.URL{parsed}, Header: header, DisableRetry: true, NodeStatsInterval: -1,
		HealthCheck: opensearchtransport.NoOpHealthCheck,
		Transport:   transport,
	})
	return c, err
}

// encodedKey accepts both forms in which Elasticsearch gives an API key: encoded, and id:key.
func encodedKey(key string) string {
	if strings.Contains(key, ":") {
		return base64.StdEncoding.EncodeToString([]byte(key))
	}
	return key
}

// takeCA removes the query from a URL, and returns the CA certificates that it names, or nil for the system's.
func takeCA(address *url.URL) (*x509.CertPool, error) {
	query, err := url.ParseQuery(address.RawQuery)
	address.RawQuery = ""
	switch {
	case err == nil && len(query) == 0:
		return nil, nil
	case err != nil || len(query) > 1 || !query.Has("ca"):
		return nil, fault.Invalid.New("the URL takes no parameter but ca=/path/ca.pem")
	case address.Scheme != "https":
		return nil, fault.Invalid.New("the URL has ca= but no TLS: begin it with https://")
	}
	return connect.ReadCA(query.Get("ca"), "the URL")
}

func (c *client) close() { _ = c.transport.Close() } // it cannot fail

// request sends body as JSON, unless it is nil, and decodes the response into answer.
func (c *client) request(ctx context.Context, method, path string, body, answer any) error {
	var sent []byte
	if body != nil {
		sent = encode(body)
	}
	request, err := http.NewRequestWithContext(ctx, method, path, bytes.NewReader(sent))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := c.transport.Stream(request)
	if err != nil {
		return transportError(ctx, "cannot reach the server", cmp.Or(errors.Unwrap(err), err)) // without the URL
	}
	defer response.Body.Close()
	if response.Header.Get("X-Elastic-Product") == "Elasticsearch" {
		c.sawElasticHeader.Store(true)
	}
	if response.StatusCode != http.StatusOK {
		return c.responseError(response)
	}
	read, err := io.ReadAll(response.Body)
	if err != nil {
		return transportError(ctx, "the answer was cut short", err)
	}
	if err := json.Unmarshal(read, answer); err != nil {
		return fault.Unavailable.New("the answer is not that of OpenSearch or Elasticsearch: %w", err)
	}
	return nil
}

// release frees a scroll or a point in time, also after a cancel. If that fails, the server lets it expire.
func (c *client) release(ctx context.Context, path string, body object) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	_ = c.request(ctx, http.MethodDelete, path, body, &struct{}{})
}

// cancelSearches cancels this client's running searches, if its user may. Closing the connection does that too, but not
// through every proxy, and not for a scroll's later pages.
func (c *client) cancelSearches(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	var running struct {
		Tasks map[string]struct{ Headers map[string]string }
	}
	_ = c.request(ctx, http.MethodGet, "/_tasks?group_by=parents&actions=indices:data/read/search,indices:data/read/scroll", nil, &running)
	for id, task := range running.Tasks {
		if task.Headers[labelHeader] == c.label {
			_ = c.request(ctx, http.MethodPost, "/_tasks/"+url.PathEscape(id)+"/_cancel", nil, &struct{}{}) // it may have ended
		}
	}
}

func transportError(ctx context.Context, what string, err error) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return fault.Invalid.New("cannot trust the server (%w): for a private CA, add ?ca=/path/ca.pem to the URL", err)
	}
	return fault.Unavailable.New("%s: %w", what, err)
}

// serverError is an error in the server's JSON.
type serverError struct {
	Type, Reason, Index string
	CausedBy            *serverError   `json:"caused_by"`
	FailedShards        []shardFailure `json:"failed_shards"`
}

type shardFailure struct{ Reason serverError }

// root returns the innermost cause, which is the most specific.
func (c serverError) root() serverError {
	switch {
	case len(c.FailedShards) > 0:
		return c.FailedShards[0].Reason.root()
	case c.CausedBy != nil:
		return c.CausedBy.root()
	default:
		return c
	}
}

func (c *client) responseError(response *http.Response) error {
	var answer struct{ Error serverError }
	_ = json.NewDecoder(io.LimitReader(response.Body, maxErrorBytes)).Decode(&answer) // a proxy's error may have only a status
	status, root := response.StatusCode, answer.Error.root()
	said := cmp.Or(root.Reason, root.Type, http.StatusText(status))
	switch {
	case status == http.StatusUnauthorized:
		return fault.Forbidden.New("%s", c.unauthorized)
	case status == http.StatusForbidden:
		return fault.Forbidden.New("permission denied: %.500s", said)
	case answer.Error.Type == "index_not_found_exception":
		return noIndex(answer.Error.Index)
	case strings.HasPrefix(root.Type, "search_context_missing_"):
		return fault.Unavailable.New("the read has expired on the server, or a shard has gone: %.500s", said)
	case strings.HasPrefix(root.Type, "too_many_") && strings.HasSuffix(root.Type, "_clauses"):
		return fault.Invalid.New("the rule is too large for the server (%.500s): join tests with `in`, or raise "+
			"indices.query.bool.max_clause_count (on Elasticsearch 8 and later, the heap)", said)
	case status < http.StatusBadRequest:
		return fault.Invalid.New("the server redirects (%d), and Sluice does not follow: correct the URL", status)
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout:
		return fault.Unavailable.New("the server failed (%d): %.500s", status, said)
	default:
		return fault.Invalid.New("the server refused (%d): %.500s", status, said)
	}
}

func noIndex(name string) error { return fault.NotFound.New("there is no index or alias %s", name) }

// encode returns a value as JSON. It does not escape < and &, because people read the query in a preview.
func encode(value any) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // this package's values all encode
	return bytes.TrimSpace(text.Bytes())
}
