package channel

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/core/webhook"
)

// feishuMaxBodyBytes is the smaller reading of the "20 KB" in Feishu's guide.
const feishuMaxBodyBytes = 20_000

// feishu is a group's custom bot, in Feishu or Lark.
type feishu struct{}

type feishuBody struct {
	Timestamp string `json:"timestamp,omitempty"`
	Sign      string `json:"sign,omitempty"`
	Type      string `json:"msg_type"`
	Content   struct {
		Text string `json:"text"`
	} `json:"content"`
}

type feishuReply struct {
	Code    *int   `json:"code"`
	Message string `json:"msg"`
	// An older form of success has only this.
	OldCode *int `json:"StatusCode"`
}

func (feishu) fields() fields {
	return fields{required: []string{"url"}, optional: []string{"secret"}}
}

func (feishu) token(address *url.URL) string { return tokenInPath(address) }

func (feishu) message(text, key string, now time.Time) message {
	body := feishuBody{Type: "text"}
	body.Content.Text = breakMarkup(text)
	if key != "" {
		body.Timestamp = strconv.FormatInt(now.Unix(), 10)
		body.Sign = sign(body.Timestamp+"\n"+key, "") // what DingTalk signs is the key here, and nothing is signed
	}
	encoded := encode(body)
	return message{body: encoded, fits: len(encoded) <= feishuMaxBodyBytes}
}

func (feishu) checkReply(reply webhook.Reply) error {
	const badRequest, throttled, tooFrequent = 9499, 11232, 99991400
	var body feishuReply
	if json.Unmarshal(reply.Body, &body) != nil {
		return unconfirmed(reply)
	}
	code := cmp.Or(body.Code, body.OldCode)
	if code != nil && *code == badRequest && strings.Contains(body.Message, "too many request") {
		return errors.New(reply.Text) // its rate limit, which only the message tells from a malformed body
	}
	return checkCode(reply, code, throttled, tooFrequent)
}
