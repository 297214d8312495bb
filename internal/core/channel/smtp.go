package channel

import (
	"context"
	"errors"
	"fmt"
	netmail "net/mail"
	"net/textproto"
	"net/url"
	"strings"

	"github.com/wneessen/go-mail"
	"golang.org/x/net/idna"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

// maxSubjectChars limits the subject, since one without spaces cannot be folded, and a line of mail may hold only 998 bytes.
const maxSubjectChars = 200

// maxRecipients is how many every server must accept. A server may defer any more, and the mail would then never go out.
const maxRecipients = 100

type mailer struct{}

func (mailer) fields() fields { return fields{required: []string{"url", "from", "to"}} }

func (mailer) check(spec *Spec, c *resource.Checker) {
	err := spec.URL.CheckURL("smtp", "smtps")
	if err == nil && !spec.URL.Whole() {
		_, err = parseMailServer(spec.URL.With("0"))
	}
	if err != nil {
		c.Problem("url", "%s", err)
	}
	checkAddress := func(field, address string) {
		if _, err := netmail.ParseAddress(address); err != nil {
			c.Problem(field, "%q is not one mail address: write ops@example.com, or Ops <ops@example.com>", address)
		}
	}
	checkAddress("from", spec.From)
	if len(spec.To) > maxRecipients {
		c.Problem("to", "a mail server need take no more than %d recipients: use a mailing list, or a second channel", maxRecipients)
	}
	for i, address := range spec.To {
		checkAddress(fmt.Sprintf("to[%d]", i), address)
	}
}

func (mailer) send(ctx context.Context, s Sender, spec *Spec, notice models.Notice) error {
	address, err := s.Secrets.ExpandURL(spec.URL)
	if err != nil {
		return worker.Permanent(err)
	}
	server, err := parseMailServer(address)
	if err != nil {
		return worker.Permanent(fault.Invalid.New("%s: %w", spec.URL, err))
	}
	letter, err := compose(spec, notice)
	if err != nil {
		return worker.Permanent(err)
	}
	if err = server.deliver(ctx, s.Transport, letter); err == nil {
		return nil
	}
	hidden := fmt.Errorf("mail by %s: %s", server.address, server.redactor(s.Secrets)(err.Error()))
	if _, permanent := errors.AsType[*worker.PermanentError](err); permanent || refused(err) {
		return worker.Permanent(hidden)
	}
	if ctx.Err() != nil { // err only says that the connection was closed
		return fmt.Errorf("no answer from %s: %w", server.address, ctx.Err())
	}
	return hidden
}

// refused reports whether err is a server's 5xx.
func refused(err error) bool {
	reply, ok := errors.AsType[*textproto.Error](err)
	return ok && reply.Code >= 500
}

func compose(spec *Spec, notice models.Notice) (*mail.Msg, error) {
	letter := mail.NewMsg()
	if err := errors.Join(letter.From(spec.From), letter.To(spec.To...)); err != nil {
		return nil, err
	}
	from := letter.GetFrom()[0].Address
	domain, err := idna.ToASCII(from[strings.LastIndex(from, "@")+1:])
	if err != nil {
		return nil, err
	}
	letter.SetMessageIDWithValue(url.QueryEscape(notice.ID) + "@" + domain)
	letter.SetDateWithValue(notice.Created)
	letter.SetUserAgent("Sluice")
	letter.SetGenHeader("Auto-Submitted", "auto-generated") // so that nobody's out-of-office answers it
	text := textOf(notice)
	// A reader would decode =?…?= in the title as if it were our encoding.
	letter.Subject(strings.ReplaceAll(truncate([]rune(text.heading()), maxSubjectChars), "=?", "="+zeroWidth+"?"))
	letter.SetBodyString(mail.TypeTextPlain, text.String())
	return letter, nil
}
