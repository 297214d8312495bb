package channel

import (
	"net/url"
	"time"

	"github.com/sluice/sluice/internal/core/webhook"
)

const weComMaxTextBytes = 2048

// weCom is a group's robot.
type weCom struct{}

func (weCom) fields() fields                { return fields{required: []string{"url"}} }
func (weCom) token(address *url.URL) string { return tokenInQuery(address, "key") }

func (weCom) message(text, _ string, _ time.Time) message {
	text = breakMarkup(text)
	return message{body: msgtypeText(text), fits: len(text) <= weComMaxTextBytes}
}

func (weCom) checkReply(reply webhook.Reply) error {
	const busy, tooFrequent, tooManyAtOnce = -1, 45009, 45033
	return checkCode(reply, errcode(reply), busy, tooFrequent, tooManyAtOnce)
}
