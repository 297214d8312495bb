package channel_test

import (
	"context"
	"mime"
	"net/mail"
	"strings"
	"testing"
	"time"

	"github.com/emersion/go-smtp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

func subject(t *testing.T, l letter) string {
	t.Helper()
	decoded, err := new(mime.WordDecoder).DecodeHeader(l.header.Get("Subject"))
	require.NoError(t, err)
	return strings.ReplaceAll(decoded, "\u200b", "")
}

func TestMailArrivesByEachWayOfConnecting(t *testing.T) {
	t.Parallel()
	for name, server := range map[string]*mailServer{
		"STARTTLS":              {startTLS: true},
		"implicit TLS":          {implicitTLS: true},
		"LOGIN":                 {startTLS: true, mechanisms: []string{"LOGIN"}},
		"loopback in the clear": {},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			require.NoError(t, startMail(t, server).send(t, notice()))
			got := testbed.Receive(t, server.letters)
			assert.Equal(t, mailUser, got.user)
			assert.Equal(t, server.startTLS || server.implicitTLS, got.encrypted)
		})
	}
}

func TestAMailsEnvelopeAndHeaders(t *testing.T) {
	t.Parallel()
	server := &mailServer{}
	to, n := startMail(t, server), notice()
	to.spec.To, n.ID = []string{"ada@sluice.test", "李雷 <li@sluice.test>"}, "r1:ops"
	require.NoError(t, to.send(t, n))

	got := testbed.Receive(t, server.letters)
	assert.Equal(t, "sluice@sluice.test", got.from)
	assert.Equal(t, []string{"ada@sluice.test", "li@sluice.test"}, got.to)
	recipients, err := got.header.AddressList("To")
	require.NoError(t, err)
	assert.Equal(t, []*mail.Address{{Address: "ada@sluice.test"}, {Name: "李雷", Address: "li@sluice.test"}}, recipients)
	assert.Equal(t, "[Sluice] plan/alpha 失败", subject(t, got))
	assert.Equal(t, "<r1%3Aops@sluice.test>", got.header.Get("Message-Id"))
	assert.Equal(t, "Sun, 01 Mar 2026 01:00:00 +0000", got.header.Get("Date"))
	assert.Equal(t, "text/plain; charset=UTF-8", got.header.Get("Content-Type"))
}

func TestATitleIsOnlyASubject(t *testing.T) {
	t.Parallel()
	server := &mailServer{}
	to := startMail(t, server)
	for title, want := range map[string]string{
		"a\r\nBcc: eve@sluice.test\r\n\r\nb": "a Bcc: eve@sluice.test b",
		"=?utf-8?q?a=0D=0Ab?=":               "=?utf-8?q?a=0D=0Ab?=",
		strings.Repeat("a", 2000):            strings.Repeat("a", 190) + "…",
	} {
		n := notice()
		n.Title = title
		require.NoError(t, to.send(t, n))
		got := testbed.Receive(t, server.letters)
		assert.Equal(t, "[Sluice] "+want, subject(t, got))
		assert.NotContains(t, got.header, "Bcc")
	}
}

func TestAPasswordIsNotSentInTheClearToAnotherHost(t *testing.T) {
	t.Parallel()
	server := &mailServer{}
	to := startMail(t, server)
	disguise(&to)
	requirePermanent(t, to.send(t, notice()), "never sent in the clear")
	assert.Zero(t, server.signIns.Load())

	to.editURL(mailUser+":"+token+"@", "")
	require.NoError(t, to.send(t, notice()), "a relay that needs no password")
	assert.Empty(t, testbed.Receive(t, server.letters).user)
}

func TestAMailServerMustHaveATrustedCertificate(t *testing.T) {
	t.Parallel()
	for _, server := range []*mailServer{{startTLS: true}, {implicitTLS: true}} {
		to := startMail(t, server)
		to.sender.Transport = nil
		requirePassing(t, to.send(t, notice()), "certificate")
		assert.Zero(t, server.signIns.Load())
	}
}

func TestAMailServerMayHaveAPrivateCA(t *testing.T) {
	t.Parallel()
	ca, other := testbed.PrivateCA(t), testbed.PrivateCA(t)
	for _, server := range []*mailServer{{startTLS: true, ca: ca}, {implicitTLS: true, ca: ca}} {
		to := startMail(t, server)
		requirePassing(t, to.send(t, notice()), "for a private CA, add ca=")
		to.sender.Secrets["SLUICE_SECRET_URL"] += "?ca=" + other
		requirePassing(t, to.send(t, notice()), "certificate")
		to.editURL(other, ca)
		require.NoError(t, to.send(t, notice()))
		assert.True(t, testbed.Receive(t, server.letters).encrypted)
		to.editURL(ca, "missing.pem")
		requirePermanent(t, to.send(t, notice()), "no such file")
	}
	plain := startMail(t, &mailServer{})
	plain.sender.Secrets["SLUICE_SECRET_URL"] += "?ca=" + ca
	requirePermanent(t, plain.send(t, notice()), "the URL has ca=, but the server offers no STARTTLS")
}

func TestARefusedSignInIsPermanent(t *testing.T) {
	t.Parallel()
	to := startMail(t, &mailServer{})
	to.editURL(token, "another")
	requirePermanent(t, to.send(t, notice()), "wrong: [secret]")
	requirePermanent(t, startMail(t, &mailServer{mechanisms: []string{"GSSAPI"}}).send(t, notice()), "neither PLAIN nor LOGIN")
}

func TestARefusedRecipientSilencesNoOther(t *testing.T) {
	t.Parallel()
	server := &mailServer{}
	to := startMail(t, server)
	to.spec.To = []string{"gone@sluice.test"}
	requirePermanent(t, to.send(t, notice()), "to <gone@sluice.test>: 550")
	assert.Empty(t, server.letters)

	to.spec.To = []string{"gone@sluice.test", "ada@sluice.test"}
	requirePermanent(t, to.send(t, notice()), "sent to the others, but not to <gone@sluice.test>: 550")
	assert.Equal(t, []string{"ada@sluice.test"}, testbed.Receive(t, server.letters).to)
}

func TestARecipientThatIsPutOffPutsTheMailOff(t *testing.T) {
	t.Parallel()
	server := &mailServer{}
	to := startMail(t, server)
	to.spec.To = []string{"ada@sluice.test", "gone@sluice.test", "full@sluice.test"}
	requirePassing(t, to.send(t, notice()), "to <full@sluice.test>: 452")
	assert.Empty(t, server.letters)
}

func TestAMailThatIsNotAcceptedIsJudgedByTheCode(t *testing.T) {
	t.Parallel()
	requirePermanent(t, startMail(t, &mailServer{verdict: &smtp.SMTPError{Code: 554, Message: "spam"}}).send(t, notice()), "spam")
	requirePassing(t, startMail(t, &mailServer{verdict: &smtp.SMTPError{Code: 451, Message: "disk"}}).send(t, notice()), "disk")
}

func TestAMailServerThatNeverGreetsIsGivenUpOn(t *testing.T) {
	t.Parallel()
	for _, scheme := range []string{"smtp", "smtps"} {
		to := mailTo(scheme, listen(t))
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		ended := make(chan error, 1)
		go func() { ended <- to.sender.Send(ctx, to.spec, notice()) }()
		requirePassing(t, testbed.Receive(t, ended), "127.0.0.1")
		require.ErrorIs(t, ctx.Err(), context.DeadlineExceeded)
		cancel()
	}
}
