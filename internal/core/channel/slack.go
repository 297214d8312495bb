package channel

import (
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/core/webhook"
)

// Slack may split a longer text into several messages, and drops what is past 40,000.
const slackMaxChars = 4000

// Slack decodes these three entities and no others.
var slackEscape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@"+zeroWidth).Replace

// slack is an incoming webhook.
type slack struct{}

type slackBody struct {
	Text   string `json:"text"`
	Markup bool   `json:"mrkdwn"`
	// So that a URL in users' text brings no preview into the channel.
	UnfurlLinks bool `json:"unfurl_links"`
	UnfurlMedia bool `json:"unfurl_media"`
}

func (slack) fields() fields                { return fields{required: []string{"url"}} }
func (slack) token(address *url.URL) string { return tokenInPath(address) }

func (slack) message(text, _ string, _ time.Time) message {
	text = slackEscape(text)
	return message{body: encode(slackBody{Text: text}), fits: utf8.RuneCountInString(text) <= slackMaxChars}
}

func (slack) checkReply(reply webhook.Reply) error {
	if reply.Status == http.StatusOK && strings.TrimSpace(string(reply.Body)) == "ok" {
		return nil
	}
	return unconfirmed(reply)
}
