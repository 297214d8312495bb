package channel_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/channel"
	"github.com/sluice/sluice/internal/platform/secret"
	"github.com/sluice/sluice/internal/testbed"
)

// The answers were computed with Python's hmac, by each service's recipe.
func TestSignaturesAgreeWithKnownAnswers(t *testing.T) {
	t.Parallel()
	const key = "SECmade-up-signing-key"
	now := time.UnixMilli(1772326800123)

	body, query := channel.Message("dingtalk", "hi", key, now)
	assert.JSONEq(t, `{"msgtype": "text", "text": {"content": "hi"}}`, string(body))
	assert.Equal(t, "sign=h8L0hbsejUWiceK%2B4IhDLbFRQu8gZ1nr7NbS0KgspEo%3D&timestamp=1772326800123", query.Encode())
	_, query = channel.Message("dingtalk", "hi", "", now)
	assert.Empty(t, query)

	body, _ = channel.Message("feishu", "hi", key, now)
	assert.JSONEq(t, `{"timestamp": "1772326800", "sign": "MvfqK9TNJRe0O0+PKtjXyfpG2COkPN1HxnsDyBHAPKI=",
		"msg_type": "text", "content": {"text": "hi"}}`, string(body))
	body, _ = channel.Message("feishu", "hi", "", now)
	assert.JSONEq(t, `{"msg_type": "text", "content": {"text": "hi"}}`, string(body))
}

func TestAWrongOrMissingSigningSecretIsPermanent(t *testing.T) {
	t.Parallel()
	for typeName, cause := range map[string]string{"webhook": "HTTP 401", "dingtalk": "sign not match", "feishu": "sign match fail"} {
		to := startService(t, typeName, mood{})
		to.sender.Secrets["SLUICE_SECRET_KEY"] = strings.Replace(signingKey, "Y", "Z", 1)
		requirePermanent(t, to.send(t, notice()), cause)
		delete(to.sender.Secrets, "SLUICE_SECRET_KEY")
		requirePermanent(t, to.send(t, notice()), "SLUICE_SECRET_KEY is not set")
	}
}

func TestASecretMayBeOnlyTheEndOfTheURL(t *testing.T) {
	t.Parallel()
	for typeName, end := range map[string]string{"slack": "T1/B1/" + token, "dingtalk": token, "feishu": token, "wecom": token} {
		to := startService(t, typeName, mood{})
		to.spec.URL = secret.Text(strings.TrimSuffix(to.sender.Secrets["SLUICE_SECRET_URL"], end) + "${secret:TOKEN}")
		to.sender.Secrets["SLUICE_SECRET_TOKEN"] = end
		require.NoError(t, to.send(t, notice()), typeName)
	}
}

func TestALongNoticeIsCutToTheServicesLimit(t *testing.T) {
	t.Parallel()
	// So many of 汉 must be left: the limit is used, and in the right unit.
	for typeName, least := range map[string]int{"slack": 3900, "dingtalk": 6550, "feishu": 6550, "wecom": 650} {
		t.Run(typeName, func(t *testing.T) {
			t.Parallel()
			to := startService(t, typeName, mood{})
			shown := func(title, detail string) string {
				n := notice()
				n.Title, n.Detail = title, detail
				require.NoError(t, to.send(t, n))
				return testbed.Receive(t, to.shown)
			}
			for _, char := range []string{"a", "汉", "😀", "<", "&", "@", `"`, "\x01"} {
				assert.Regexp(t, `^\[Sluice\] failed\n`+char+`+…\nhttps://sluice.test/runs/r1$`, shown("failed", strings.Repeat(char, 25_000)))
			}
			assert.Greater(t, strings.Count(shown("failed", strings.Repeat("汉", 25_000)), "汉"), least)
			assert.Contains(t, shown("failed", strings.Repeat("a\xff", 900)), "a\uFFFDa")
			assert.Regexp(t, `^\[Sluice\] 汉+…\nhttps://sluice.test/runs/r1$`, shown(strings.Repeat("汉", 25_000), "lost"))
		})
	}
}

func TestATextOfJustTheLimitIsNotCut(t *testing.T) {
	t.Parallel()
	to, n := startService(t, "wecom", mood{}), notice()
	n.Title, n.Link = "t", ""
	n.Detail = strings.Repeat("a", 2048-len("[Sluice] t\n"))
	require.NoError(t, to.send(t, n))
	assert.Equal(t, "[Sluice] t\n"+n.Detail, testbed.Receive(t, to.shown))
}

func TestARobotsReplyIsJudgedByItsBody(t *testing.T) {
	t.Parallel()
	const sent, passing, permanent = "sent", "passing", "permanent"
	type reply struct {
		status     int
		body, want string
	}
	common := []reply{
		{200, `<html>Sign in to the proxy</html>`, passing},
		{200, ``, passing},
		{200, `{}`, passing},
		{200, `null`, passing},
		{200, `{"errcode":"x","code":"x"}`, passing},
		{503, `{"errcode":0,"code":0}`, passing},
		{500, `{"errcode":7,"code":7}`, passing},
		{302, `moved`, permanent},
		{404, `no robot ` + token, permanent},
	}
	for typeName, replies := range map[string][]reply{
		"slack": {
			{200, `ok`, sent},
			{410, `channel_is_archived`, permanent},
			{500, `rollup_error`, passing},
		},
		"dingtalk": {
			{200, `{"errcode":310000,"errmsg":"keywords not in content"}`, permanent},
			{200, `{"errcode":400102,"errmsg":"机器人已停用"}`, permanent},
			{200, `{"errcode":-1}`, passing},
			{200, `{"errcode":410100}`, passing},
			{200, `{"errcode":130101}`, passing},
			{200, `{"errcode":660026}`, passing},
		},
		"feishu": {
			{200, `{"Extra":null,"StatusCode":0,"StatusMessage":"success"}`, sent},
			{200, `{"code":19024,"msg":"Key Words Not Found","StatusCode":0}`, permanent},
			{400, `{"code":9499,"msg":"Bad Request"}`, permanent},
			{400, `{"code":9499,"msg":"too many request"}`, passing},
			{200, `{"code":11232}`, passing},
			{400, `{"code":99991400}`, passing},
		},
		"wecom": {
			{200, `{"errcode":-1}`, passing},
			{200, `{"errcode":45009}`, passing},
			{200, `{"errcode":45033}`, passing},
		},
	} {
		for _, r := range append(replies, common...) {
			t.Run(typeName+" "+r.body, func(t *testing.T) {
				t.Parallel()
				err := answering(t, typeName, func(w http.ResponseWriter, _ *http.Request) {
					w.WriteHeader(r.status)
					_, _ = io.WriteString(w, r.body)
				}).send(t, notice())
				if r.want == sent {
					require.NoError(t, err)
				} else {
					requireFailure(t, err, r.want == permanent, strings.ReplaceAll(r.body, token, "[secret]"))
				}
			})
		}
	}
}
