package channel_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/sluice/sluice/internal/core/channel"
	"github.com/sluice/sluice/internal/platform/secret"
	"github.com/sluice/sluice/models"
)

var signingKey = "whsec_" + base64.StdEncoding.EncodeToString([]byte("a made-up key of thirty-two byte"))

// service stands in for a receiver over HTTP, and checks what its documentation says that it checks.
type service struct {
	path   string
	signed bool
	// receive returns what readers see, or "" if it refuses.
	receive func(r *http.Request, body []byte) (shown string, status int, reply string)
}

var services = map[string]service{
	"webhook":  {"/hook/" + token, true, receiveWebhook},
	"slack":    {"/services/T1/B1/" + token, false, receiveSlack},
	"dingtalk": {"/robot/send?access_token=" + token, true, receiveDingTalk},
	"feishu":   {"/open-apis/bot/v2/hook/" + token, true, receiveFeishu},
	"wecom":    {"/cgi-bin/webhook/send?key=" + token, false, receiveWeCom},
}

// answering is a channel whose server is handler.
func answering(t *testing.T, typeName string, handler http.HandlerFunc) target {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	spec := &channel.Spec{Type: typeName, URL: "${secret:URL}"}
	if services[typeName].signed {
		spec.Secret = "${secret:KEY}"
	}
	secrets := secret.Store{"SLUICE_SECRET_URL": server.URL + services[typeName].path, "SLUICE_SECRET_KEY": signingKey}
	return target{spec: spec, sender: channel.Sender{Secrets: secrets, Transport: server.Client().Transport}}
}

func startService(t *testing.T, typeName string, m mood) target {
	t.Helper()
	messages := make(chan string, 8)
	to := answering(t, typeName, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case m.hung != nil:
			close(m.hung)
			<-r.Context().Done()
		case m.busy:
			w.Header().Set("Retry-After", "30")
			http.Error(w, "try later: "+r.RequestURI, http.StatusTooManyRequests)
		case r.Method != http.MethodPost || r.Header.Get("Content-Type") != "application/json":
			w.WriteHeader(http.StatusBadRequest)
		default:
			shown, status, reply := services[typeName].receive(r, body)
			if shown != "" {
				messages <- strings.ReplaceAll(shown, "\u200b", "")
			}
			w.WriteHeader(status)
			_, _ = io.WriteString(w, reply)
		}
	})
	to.shown = messages
	return to
}

// render shows what a service would take for markup as the word MARKUP.
func render(text, markup string) string {
	return regexp.MustCompile(markup).ReplaceAllString(text, "MARKUP")
}

func hmacOf(key, content string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(content))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func withinAnHour(timestamp string, unit time.Duration) bool {
	n, err := strconv.ParseInt(timestamp, 10, 64)
	return err == nil && time.Since(time.Unix(0, n*int64(unit))).Abs() < time.Hour
}

func receiveWebhook(r *http.Request, body []byte) (string, int, string) {
	verifier, _ := webhooks.NewWebhook(signingKey)
	var event struct{ Data models.Notice }
	if r.URL.Path != "/hook/"+token || verifier.Verify(body, r.Header) != nil || json.Unmarshal(body, &event) != nil {
		return "", http.StatusUnauthorized, "not yours"
	}
	return "[" + r.UserAgent() + "] " + event.Data.Title + "\n" + event.Data.Detail + "\n" + event.Data.Link, http.StatusNoContent, ""
}

func receiveSlack(r *http.Request, body []byte) (string, int, string) {
	message := struct {
		Text   string
		Mrkdwn bool
	}{Mrkdwn: true}
	switch {
	case r.RequestURI != "/services/T1/B1/"+token:
		return "", http.StatusForbidden, "invalid_token"
	case json.Unmarshal(body, &message) != nil || utf8.RuneCountInString(message.Text) > 4000:
		return "", http.StatusBadRequest, "invalid_payload"
	case message.Mrkdwn:
		message.Text = render(message.Text, `\*.+\*`)
	}
	return html.UnescapeString(render(message.Text, `<.*>|@(here|channel|everyone)`)), http.StatusOK, "ok"
}

type msgtypeText struct {
	Msgtype string
	Text    struct{ Content string }
}

func receiveDingTalk(r *http.Request, body []byte) (string, int, string) {
	var message msgtypeText
	query, reply := r.URL.Query(), ""
	switch timestamp := query.Get("timestamp"); {
	case query.Get("access_token") != token:
		reply = `{"errcode":300005,"errmsg":"token is not exist"}`
	case !withinAnHour(timestamp, time.Millisecond) || query.Get("sign") != hmacOf(signingKey, timestamp+"\n"+signingKey):
		reply = `{"errcode":310000,"errmsg":"sign not match"}`
	case len(body) > 20_000:
		reply = `{"errcode":460101,"errmsg":"message too long, exceed 20000 bytes"}`
	case json.Unmarshal(body, &message) != nil || message.Msgtype != "text" || !strings.Contains(message.Text.Content, "Sluice"):
		reply = `{"errcode":310000,"errmsg":"keywords not in content"}`
	default:
		return render(message.Text.Content, `@\w+`), http.StatusOK, `{"errcode":0,"errmsg":"ok"}`
	}
	return "", http.StatusOK, reply
}

func receiveFeishu(r *http.Request, body []byte) (string, int, string) {
	var message struct {
		Timestamp, Sign string
		Type            string `json:"msg_type"`
		Content         struct{ Text string }
	}
	switch {
	case r.URL.Path != "/open-apis/bot/v2/hook/"+token:
		return "", http.StatusOK, `{"code":19001,"msg":"param invalid: incoming webhook access token invalid"}`
	case len(body) > 20_000 || json.Unmarshal(body, &message) != nil || message.Type != "text":
		return "", http.StatusBadRequest, `{"code":9499,"msg":"Bad Request","data":{}}`
	case !withinAnHour(message.Timestamp, time.Second) || message.Sign != hmacOf(message.Timestamp+"\n"+signingKey, ""):
		return "", http.StatusOK, `{"code":19021,"msg":"sign match fail or timestamp is not within one hour from current time"}`
	case !strings.Contains(message.Content.Text, "Sluice"):
		return "", http.StatusOK, `{"code":19024,"msg":"Key Words Not Found"}`
	}
	return render(message.Content.Text, `<(at |b>)|\[.*\]\(.*\)`), http.StatusOK, `{"code":0,"data":{},"msg":"success"}`
}

func receiveWeCom(r *http.Request, body []byte) (string, int, string) {
	var message msgtypeText
	switch {
	case r.URL.Query().Get("key") != token:
		return "", http.StatusOK, `{"errcode":93000,"errmsg":"invalid webhook url"}`
	case json.Unmarshal(body, &message) != nil || message.Msgtype != "text" || len(message.Text.Content) > 2048:
		return "", http.StatusOK, `{"errcode":40058,"errmsg":"text.content exceed max length 2048"}`
	}
	return render(message.Text.Content, `<@.*>|@all|<a `), http.StatusOK, `{"errcode":0,"errmsg":"ok"}`
}
