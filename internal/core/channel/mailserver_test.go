package channel_test

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"io"
	"log"
	"mime/quotedprintable"
	"net"
	"net/http"
	"net/http/httptest"
	"net/mail"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/channel"
	"github.com/sluice/sluice/internal/platform/secret"
)

const mailUser = "sluice@sluice.test"

// mailServer is a real SMTP server on loopback. It refuses gone@, and puts full@ off.
type mailServer struct {
	mood
	startTLS, implicitTLS bool
	// ca, if set, is a file with its certificate and key.
	ca string
	// mechanisms is PLAIN if nil.
	mechanisms []string
	// verdict is its answer to a message.
	verdict error

	signIns atomic.Int32
	letters chan letter
	shown   chan string
	ended   <-chan struct{}
}

type letter struct {
	header    mail.Header
	from      string
	to        []string
	user      string
	encrypted bool
}

func startMail(t *testing.T, m *mailServer) target {
	t.Helper()
	m.letters, m.shown, m.ended = make(chan letter, 8), make(chan string, 8), t.Context().Done()
	server := smtp.NewServer(smtp.BackendFunc(func(conn *smtp.Conn) (smtp.Session, error) {
		return &session{server: m, conn: conn}, nil
	}))
	server.AllowInsecureAuth, server.MaxLineLength, server.ErrorLog = true, 1000, log.New(io.Discard, "", 0)

	web := httptest.NewTLSServer(nil) // for its certificate, and a transport that trusts it
	web.Close()
	config := &tls.Config{Certificates: web.TLS.Certificates}
	if m.ca != "" {
		certificate, err := tls.LoadX509KeyPair(m.ca, m.ca)
		require.NoError(t, err)
		config.Certificates = []tls.Certificate{certificate}
	}
	listener, scheme := listen(t), "smtp"
	if m.startTLS {
		server.TLSConfig = config
	}
	if m.implicitTLS {
		listener, scheme = tls.NewListener(listener, config), "smtps"
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })

	to := mailTo(scheme, listener)
	to.sender.Transport, to.shown = web.Client().Transport, m.shown
	return to
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func mailTo(scheme string, listener net.Listener) target {
	return target{
		spec:   &channel.Spec{Type: "smtp", URL: "${secret:URL}", From: "数据 <sluice@sluice.test>", To: []string{"ada@sluice.test"}},
		sender: channel.Sender{Secrets: secret.Store{"SLUICE_SECRET_URL": scheme + "://" + mailUser + ":" + token + "@" + listener.Addr().String()}},
	}
}

// disguise gives the test's server a name that is not loopback's. It is still the only one dialled.
func disguise(to *target) {
	_, address, _ := strings.Cut(to.sender.Secrets["SLUICE_SECRET_URL"], token+"@")
	to.editURL("127.0.0.1", "mail.test")
	to.sender.Transport = &http.Transport{DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}}
}

type session struct {
	server *mailServer
	conn   *smtp.Conn
	letter
}

func (s *session) Reset()        {}
func (s *session) Logout() error { return nil }

func (s *session) AuthMechanisms() []string {
	if s.server.mechanisms == nil {
		return []string{sasl.Plain}
	}
	return s.server.mechanisms
}

func (s *session) Auth(mechanism string) (sasl.Server, error) {
	s.server.signIns.Add(1)
	if mechanism == sasl.Login {
		return &login{signIn: s.signIn}, nil
	}
	return sasl.NewPlainServer(func(_, user, password string) error { return s.signIn(user, password) }), nil
}

func (s *session) signIn(user, password string) error {
	if user != mailUser || password != token {
		return &smtp.SMTPError{Code: 535, Message: "wrong: " + base64.StdEncoding.EncodeToString([]byte("\x00"+user+"\x00"+password))}
	}
	s.user = user
	return nil
}

func (s *session) Mail(from string, _ *smtp.MailOptions) error {
	if s.server.busy {
		return &smtp.SMTPError{Code: 451, Message: "try later, " + token}
	}
	s.from = from
	return nil
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	switch to {
	case "gone@sluice.test":
		return &smtp.SMTPError{Code: 550, Message: "no such user"}
	case "full@sluice.test":
		return &smtp.SMTPError{Code: 452, Message: "mailbox full"}
	}
	s.to = append(s.to, to)
	return nil
}

func (s *session) Data(r io.Reader) error {
	message, err := mail.ReadMessage(r)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(quotedprintable.NewReader(message.Body))
	if err != nil {
		return err
	}
	if s.server.hung != nil {
		close(s.server.hung)
		<-s.server.ended
	}
	s.header = message.Header
	_, s.encrypted = s.conn.TLSConnectionState()
	s.server.letters <- s.letter
	s.server.shown <- strings.TrimSpace(strings.ReplaceAll(string(body), "\r\n", "\n"))
	return s.server.verdict
}

// login is the server's side of LOGIN, which go-sasl lacks.
type login struct {
	signIn  func(user, password string) error
	answers []string
}

func (l *login) Next(response []byte) (challenge []byte, done bool, err error) {
	if response != nil {
		l.answers = append(l.answers, string(response))
	}
	if len(l.answers) < 2 {
		return []byte([]string{"Username:", "Password:"}[len(l.answers)]), false, nil
	}
	return nil, true, l.signIn(l.answers[0], l.answers[1])
}
