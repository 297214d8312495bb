package channel

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/webhook"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

// robot posts to a group of a chat service, by a URL that holds its token.
type robot struct{ service }

// service is what differs between chat services.
type service interface {
	fields() fields
	// token returns the token in a robot's URL.
	token(address *url.URL) string
	// message escapes a text, and signs it if there is a key.
	message(text, key string, now time.Time) message
	checkReply(reply webhook.Reply) error
}

// message is a request to a service.
type message struct {
	body  []byte
	query url.Values
	// fits says that it is within the service's limit, by the service's own measure.
	fits bool
}

func (r robot) check(spec *Spec, c *resource.Checker) {
	const dummyToken = "00000" // digits, so that it passes for a port too
	if err := webhook.CheckURL(spec.URL); err != nil {
		c.Problem("url", "%s", err)
		return
	}
	address, err := url.Parse(spec.URL.With(dummyToken))
	if !spec.URL.Whole() && (err != nil || r.token(address) != dummyToken) {
		c.Problem("url", "a robot's URL holds its token, and secrets are never stored: write ${secret:NAME} in place of "+
			"the token or of the whole URL, and set SLUICE_SECRET_NAME where Sluice runs")
	}
}

func (r robot) send(ctx context.Context, s Sender, spec *Spec, notice models.Notice) error {
	to, urlErr := webhook.Config{URL: spec.URL, Token: r.token}.Resolve(s.Secrets)
	key, keyErr := s.Secrets.Value(spec.Secret)
	if err := errors.Join(urlErr, keyErr); err != nil {
		return worker.Permanent(err)
	}
	now := time.Now()
	m := r.message(textOf(notice).truncateToFit(func(text string) bool { return r.message(text, key, now).fits }), key, now)
	query := to.URL.Query()
	maps.Copy(query, m.query)
	to.URL.RawQuery = query.Encode()
	to.URL.RawPath = "" // a secret may stand for several segments, as in Slack's T…/B…/…
	reply, err := s.post(ctx, to, notice.ID, m.body)
	if err != nil {
		return err
	}
	return r.checkReply(reply)
}

func tokenInPath(address *url.URL) string { return path.Base(address.Path) }

func tokenInQuery(address *url.URL, name string) string {
	return strings.Join(address.Query()[name], "")
}

// encode is for bodies of strings and booleans, whose encoding cannot fail.
func encode[Body any](body Body) []byte {
	encoded, _ := json.Marshal(body)
	return encoded
}

func sign(key, content string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(content))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// checkCode returns the error for the code in a reply's body, which is nil if there is none. A code in passing is a temporary error,
// whatever the HTTP status.
func checkCode(reply webhook.Reply, code *int, passing ...int) error {
	switch {
	case code == nil:
		return unconfirmed(reply)
	case slices.Contains(passing, *code):
		return errors.New(reply.Text)
	case *code != 0 && !reply.Transient():
		return worker.Permanent(errors.New(reply.Text))
	}
	return reply.Err()
}

// unconfirmed returns the error for a reply whose body does not confirm the message, even if its status is 200.
func unconfirmed(reply webhook.Reply) error {
	if err := reply.Err(); err != nil {
		return err
	}
	return fmt.Errorf("the answer is not the chat service's, so check the URL and any proxy: %s", reply.Text)
}

// msgtypeText is the body that DingTalk and WeCom both take.
func msgtypeText(content string) []byte {
	var body struct {
		Type string `json:"msgtype"`
		Text struct {
			Content string `json:"content"`
		} `json:"text"`
	}
	body.Type, body.Text.Content = "text", content
	return encode(body)
}

// errcode is the code in a reply of DingTalk's or WeCom's.
func errcode(reply webhook.Reply) *int {
	var body struct {
		Code *int `json:"errcode"`
	}
	if json.Unmarshal(reply.Body, &body) != nil {
		return nil
	}
	return body.Code
}
