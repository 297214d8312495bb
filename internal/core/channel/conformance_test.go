package channel_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/channel"
	"github.com/sluice/sluice/internal/testbed"
)

func start(t *testing.T, typeName string, m mood) target {
	t.Helper()
	if typeName == "smtp" {
		return startMail(t, &mailServer{mood: m, startTLS: true})
	}
	require.Contains(t, services, typeName, "a new type needs a server here")
	return startService(t, typeName, m)
}

func TestEveryTypeConforms(t *testing.T) {
	t.Parallel()
	rules := map[string]func(t *testing.T, typeName string){
		"a notice arrives once, with the keyword": func(t *testing.T, typeName string) {
			to := start(t, typeName, mood{})
			require.NoError(t, to.send(t, notice()))
			require.Len(t, to.shown, 1)
			assert.Equal(t, "[Sluice] plan/alpha 失败\n第 3 行有误\nhttps://sluice.test/runs/r1", <-to.shown)
		},
		"text stays text": func(t *testing.T, typeName string) {
			const markup = `<!channel> @here <at user_id="all">all</at> @all <@ada> *bold* <b>b</b> [a](https://a.test) <a href="x">&lt;`
			to, n := start(t, typeName, mood{}), notice()
			n.Title, n.Detail = markup, markup+"\n.\n"+markup
			require.NoError(t, to.send(t, n))
			assert.Equal(t, "[Sluice] "+n.Title+"\n"+n.Detail+"\n"+n.Link, testbed.Receive(t, to.shown))
		},
		"a wrong token is permanent": func(t *testing.T, typeName string) {
			to := start(t, typeName, mood{})
			to.editURL(token, token+"-revoked")
			requirePermanent(t, to.send(t, notice()), "")
			assert.Empty(t, to.shown)
		},
		"a secret that is not set is permanent": func(t *testing.T, typeName string) {
			to := start(t, typeName, mood{})
			delete(to.sender.Secrets, "SLUICE_SECRET_URL")
			requirePermanent(t, to.send(t, notice()), "SLUICE_SECRET_URL is not set")
		},
		"a secret that is no URL is permanent": func(t *testing.T, typeName string) {
			to := start(t, typeName, mood{})
			to.editURL("://", " ")
			requirePermanent(t, to.send(t, notice()), "${secret:URL}")
		},
		"a busy server may pass": func(t *testing.T, typeName string) {
			requirePassing(t, start(t, typeName, mood{busy: true}).send(t, notice()), "try later")
		},
		"it ends with its context": func(t *testing.T, typeName string) {
			hung, ended := make(chan struct{}), make(chan error, 1)
			to := start(t, typeName, mood{hung: hung})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			go func() { ended <- to.sender.Send(ctx, to.spec, notice()) }()
			testbed.Receive(t, hung)
			cancel()
			err := testbed.Receive(t, ended)
			requirePassing(t, err, "no answer from 127.0.0.1")
			assert.ErrorIs(t, err, context.Canceled)
		},
	}
	for _, typeName := range channel.Types() {
		if (channel.Spec{Type: typeName}).Inbox() {
			continue
		}
		for name, rule := range rules {
			t.Run(typeName+"/"+name, func(t *testing.T) {
				t.Parallel()
				rule(t, typeName)
			})
		}
	}
}

func TestWhatCannotBeSentIsPermanent(t *testing.T) {
	t.Parallel()
	requirePermanent(t, channel.Sender{}.Send(t.Context(), &channel.Spec{Type: "inbox"}, notice()), "stored, not sent")
	requirePermanent(t, channel.Sender{}.Send(t.Context(), &channel.Spec{Type: "pager"}, notice()), `"pager" is not a type`)
	assert.True(t, channel.Spec{Type: "inbox"}.Inbox())
	assert.False(t, channel.Spec{Type: "slack"}.Inbox())
	assert.False(t, channel.Spec{}.Inbox())
}
