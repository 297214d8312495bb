package channel

import (
	"net/url"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/core/webhook"
)

const dingTalkMaxBodyBytes = 20_000

// dingTalk is a group's custom robot.
type dingTalk struct{}

func (dingTalk) fields() fields {
	return fields{required: []string{"url"}, optional: []string{"secret"}}
}

func (dingTalk) token(address *url.URL) string { return tokenInQuery(address, "access_token") }

func (dingTalk) message(text, key string, now time.Time) message {
	m := message{body: msgtypeText(breakMarkup(text))}
	m.fits = len(m.body) <= dingTalkMaxBodyBytes
	if key != "" {
		timestamp := strconv.FormatInt(now.UnixMilli(), 10)
		m.query = url.Values{"timestamp": {timestamp}, "sign": {sign(key, timestamp+"\n"+key)}}
	}
	return m
}

func (dingTalk) checkReply(reply webhook.Reply) error {
	// Only the first code for its rate limit is documented, but it answers with the other two as well.
	const busy, throttled, tooFast, tooMany = -1, 410100, 130101, 660026
	return checkCode(reply, errcode(reply), busy, throttled, tooFast, tooMany)
}
