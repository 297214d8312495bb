package channel

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/wneessen/go-mail"
	"github.com/wneessen/go-mail/smtp"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/secret"
	"github.com/sluice/sluice/worker"
)

var mailPorts = map[string]string{"smtp": "587", "smtps": "465"}

// mailServer is what an smtp:// or smtps:// URL names. It speaks SMTP itself, because go-mail's Client follows a context only while it
// dials, and sends to nobody if one recipient is refused.
type mailServer struct {
	host, address  string
	user, password string
	implicitTLS    bool
	// caFile has the certificates to trust in place of the system's. With it, TLS is required.
	caFile string
}

// parseMailServer parses an SMTP URL. Its errors never quote the URL, which may hold a password.
func parseMailServer(address string) (mailServer, error) {
	u, err := url.Parse(address)
	if err != nil || mailPorts[u.Scheme] == "" || u.Hostname() == "" || len(u.Path) > 1 || u.Fragment != "" {
		return mailServer{}, errors.New("it is not of the form smtp://user:password@host:587 or smtps://user:password@host:465")
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil || len(query) > 1 || len(query) == 1 && query.Get("ca") == "" {
		return mailServer{}, errors.New("it takes no parameter but ca=/path/ca.pem")
	}
	port := cmp.Or(u.Port(), mailPorts[u.Scheme])
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return mailServer{}, errors.New("its port is over 65535")
	}
	m := mailServer{
		host: u.Hostname(), address: net.JoinHostPort(u.Hostname(), port), user: u.User.Username(),
		implicitTLS: u.Scheme == "smtps", caFile: query.Get("ca"),
	}
	if m.password, _ = u.User.Password(); (m.user == "") != (m.password == "") {
		return mailServer{}, errors.New("give both a user and a password, or neither")
	}
	return m, nil
}

// MailLink describes the link to the server of an smtp:// or smtps:// URL.
func MailLink(address string) (connect.Link, error) {
	m, err := parseMailServer(address)
	return connect.Link{
		Hosts: []string{m.host}, Verified: m.implicitTLS || m.caFile != "" || m.user != "", // each of them requires TLS
		Remedy: "use smtps://, or require STARTTLS with ca=/path/ca.pem",
	}, err
}

// redactor also hides the password as LOGIN and PLAIN send it, since a server may quote a line that it refuses.
func (m mailServer) redactor(secrets secret.Store) func(string) string {
	encoded := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	hidden := secret.Store{"password": m.password, "login": encoded(m.password), "plain": encoded("\x00" + m.user + "\x00" + m.password)}
	maps.Copy(hidden, secrets)
	return hidden.Redactor()
}

func (m mailServer) deliver(ctx context.Context, transport http.RoundTripper, letter *mail.Msg) error {
	dial, config := (&net.Dialer{}).DialContext, &tls.Config{ServerName: m.host, MinVersion: tls.VersionTLS12}
	if shared, ok := transport.(*http.Transport); ok {
		own := shared.Clone() // its first call writes to its fields
		if own.DialContext != nil {
			dial = own.DialContext
		}
		if own.TLSClientConfig != nil {
			config.RootCAs = own.TLSClientConfig.RootCAs
		}
	}
	if m.caFile != "" {
		var err error
		if config.RootCAs, err = connect.ReadCA(m.caFile, "the URL"); err != nil {
			return worker.Permanent(err)
		}
	}
	conn, err := dial(ctx, "tcp", m.address)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	client, err := m.handshake(conn, config)
	if connect.IsUnknownCA(err) {
		return fmt.Errorf("%w: for a private CA, add ca=/path/ca.pem to the query of the URL", err)
	} else if err != nil {
		return err
	}
	if err := m.signIn(client); err != nil {
		return fmt.Errorf("sign in: %w", err)
	}
	return submit(client, letter)
}

// handshake returns a client that speaks TLS wherever the server can.
func (m mailServer) handshake(conn net.Conn, config *tls.Config) (*smtp.Client, error) {
	if m.implicitTLS {
		conn = tls.Client(conn, config)
	}
	client, err := smtp.NewClient(conn, m.host)
	if err != nil {
		return nil, err
	}
	name, _ := os.Hostname()
	if err := client.Hello(cmp.Or(name, "localhost")); err != nil {
		return nil, err
	}
	switch offered, _ := client.Extension("STARTTLS"); {
	case m.implicitTLS:
	case offered:
		return client, client.StartTLS(config)
	case m.caFile != "":
		return nil, worker.Permanent(errors.New("the URL has ca=, but the server offers no STARTTLS: use smtps://"))
	}
	return client, nil
}

func (m mailServer) signIn(client *smtp.Client) error {
	if m.user == "" {
		return nil
	}
	_, encrypted := client.TLSConnectionState()
	if !encrypted && !connect.IsLoopback(m.host) {
		return worker.Permanent(errors.New("the server offers no STARTTLS, and a password is never sent in the clear: use smtps://"))
	}
	_, offered := client.Extension("AUTH")
	switch mechanisms := strings.Fields(strings.ToUpper(offered)); {
	case slices.Contains(mechanisms, "PLAIN"):
		return client.Auth(smtp.PlainAuth("", m.user, m.password, m.host, !encrypted))
	case slices.Contains(mechanisms, "LOGIN"):
		return client.Auth(smtp.LoginAuth(m.user, m.password, m.host, !encrypted))
	}
	return worker.Permanent(errors.New("the server offers neither PLAIN nor LOGIN: if it needs no password, take the user out of the URL"))
}

// submit sends the mail. If a recipient is refused permanently, the others still get it, so that one stale address silences nobody. If
// one is refused temporarily, nobody gets it, since the retry would reach the others twice.
func submit(client *smtp.Client, letter *mail.Msg) error {
	from, fromErr := letter.GetSender(false)
	recipients, toErr := letter.GetRecipients()
	if err := errors.Join(fromErr, toErr); err != nil {
		return worker.Permanent(err)
	}
	if err := client.Mail(from); err != nil {
		return fmt.Errorf("from %s: %w", from, err)
	}
	var refusals []error
	for _, recipient := range recipients {
		if err := client.Rcpt(recipient); refused(err) {
			refusals = append(refusals, fmt.Errorf("to %s: %w", recipient, err))
		} else if err != nil {
			return fmt.Errorf("to %s: %w", recipient, err)
		}
	}
	if len(refusals) == len(recipients) {
		return errors.Join(refusals...)
	}
	data, err := client.Data()
	if err != nil {
		return err
	}
	if _, err := letter.WriteTo(data); err != nil {
		return err
	}
	if err := data.Close(); err != nil {
		return err
	}
	_ = client.Quit() // the mail is accepted, whatever comes of this
	if len(refusals) > 0 {
		return fmt.Errorf("it was sent to the others, but not %w", errors.Join(refusals...))
	}
	return nil
}
