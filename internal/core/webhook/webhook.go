// Package webhook sends JSON to a URL that an admin names, with a Standard Webhooks signature, and verifies such signatures. It
// follows no redirect, never sends a request twice, and hides every secret in the errors and replies that it returns.
package webhook

import (
	"errors"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"golang.org/x/net/http/httpguts"

	"github.com/sluice/sluice/internal/core/placeholder"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/secret"
)

var credentialHeader = regexp.MustCompile(`(?i)authorization|cookie|token|secret|password|api-?key`)

// Config says where to send, with only references to its secrets.
type Config struct {
	URL     secret.Text
	Headers map[string]secret.Text
	// Secret signs each call.
	Secret secret.Ref
	// Params are expanded in the URL and the headers after the secrets, so that no parameter's value can refer to a secret.
	Params placeholder.Values
	// Token, if set, picks out a part of the URL that is a secret by itself.
	Token func(*url.URL) string
}

// CheckURL refuses a URL that cannot be called, or that holds a secret. Its error never quotes the URL.
func CheckURL(address secret.Text) error {
	if err := address.CheckURL("https", "http"); err != nil {
		return err
	}
	if parsed, err := url.Parse(address.With("0")); err == nil && parsed.Host == "" && !address.Whole() {
		return errors.New("it names no host")
	}
	return nil
}

// CheckHeader refuses a header that cannot be sent, or that holds a secret. Its error never quotes the value.
func CheckHeader(name string, value secret.Text) error {
	if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(string(value)) {
		return errors.New("it is not a header that HTTP allows")
	}
	if credentialHeader.MatchString(name) && !value.Refers() {
		return errors.New("secrets are never stored: write ${secret:NAME} in it, and set SLUICE_SECRET_NAME where Sluice runs")
	}
	return nil
}

// Receiver is a Config whose secrets have been resolved.
type Receiver struct {
	URL     *url.URL
	headers http.Header
	signer  *webhooks.Webhook
	redact  func(string) string
}

// Resolve reads the config's secrets. Its errors are permanent.
func (c Config) Resolve(secrets secret.Store) (r Receiver, err error) {
	address, err := secrets.ExpandURL(c.URL)
	if err != nil {
		return r, err
	}
	if r.URL, err = url.Parse(c.Params.Expand(address, secret.EscapeInURL)); err != nil || r.URL.Host == "" || r.URL.Scheme != "http" && r.URL.Scheme != "https" {
		return r, fault.Invalid.New("%s is not an http:// or https:// URL", c.URL)
	}
	r.headers = http.Header{"Content-Type": {"application/json"}, "User-Agent": {"Sluice"}}
	if r.URL.User != nil {
		password, _ := r.URL.User.Password()
		(&http.Request{Header: r.headers}).SetBasicAuth(r.URL.User.Username(), password)
	}
	r.redact = c.redactor(secrets, r)
	for name, text := range c.Headers {
		value, err := secrets.Expand(text, nil)
		if err != nil {
			return r, err
		}
		if value = c.Params.Expand(value, placeholder.Verbatim); !httpguts.ValidHeaderFieldValue(value) {
			return r, fault.Invalid.New("the secret or the parameter in the header %s has a character that HTTP does not allow, such as a line break", name)
		}
		r.headers.Set(name, value)
	}
	key, err := SigningKey(secrets, c.Secret)
	if key != nil {
		r.signer, err = webhooks.NewWebhookRaw(key)
	}
	return r, err
}

// redactor returns a function that hides secrets, also in the forms in which the receiver gets them. Error pages often quote the
// request.
func (c Config) redactor(secrets secret.Store, r Receiver) func(string) string {
	hidden := secret.Store{"basic": strings.TrimPrefix(r.headers.Get("Authorization"), "Basic ")}
	maps.Copy(hidden, secrets)
	if c.URL.Whole() {
		hidden["path"], hidden["escaped path"], hidden["query"] = r.URL.Path, r.URL.EscapedPath(), r.URL.RawQuery
	}
	if c.Token != nil {
		hidden["token"] = c.Token(r.URL)
	}
	return hidden.Redactor()
}
