// Package conceal rewrites errors for HTTP callers, who must not learn the address of a server or Sluice's user on it. The command
// line and the log show errors in full.
package conceal

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"regexp"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
)

// RetryAfter is the value of the header Retry-After in a 503.
const RetryAfter = "1"

var (
	// resourcePrefix matches the names that an error begins with, as in "dataset/leads: connection/crm: ".
	resourcePrefix = regexp.MustCompile(`^((dataset|connection|parameter|pipeline|audience)/[\pL\pN_.-]+: )*`)
	// accountName matches the user and the host in MySQL's refusals, and the users' role in PostgreSQL's.
	accountName = regexp.MustCompile("['`][^'`]*['`]@['`][^'`]*['`]|sluice_user_sql_[0-9a-f]+")
)

// Text returns the text of an error that is shown as a warning or as a part of a page. It conceals nothing unless ctx is that
// of an HTTP request.
func Text(ctx context.Context, err error) string {
	if !connect.IsCaller(ctx) {
		return err.Error()
	}
	text, concealed := describe(err)
	if concealed {
		text += ": `sluice doctor` shows the cause"
	}
	return text
}

// Answer returns the status and the text with which a request fails. It logs what it conceals, under a reference that the
// text gives. The status is 503 only if the request has changed nothing.
func Answer(ctx context.Context, log *slog.Logger, method string, err error) (status int, text string) {
	status = fault.HTTPStatus(err)
	text, concealed := describe(err)
	if _, public := fault.PublicText(err); status == http.StatusInternalServerError && !public {
		if isOutage(err) {
			status = http.StatusServiceUnavailable
		} else {
			text, concealed = "the request has failed", true
		}
	}
	// A GET may commit too, but only the grants that it needs for reading.
	if (status == http.StatusInternalServerError || status == http.StatusServiceUnavailable) && method != http.MethodGet && connect.MayHaveCommitted(ctx) {
		status, text, concealed = http.StatusInternalServerError, "the request has failed, but it may have taken effect", true
	}
	if !concealed && status != http.StatusInternalServerError || ctx.Err() != nil {
		return status, text
	}
	reference := models.NewID()
	log.ErrorContext(ctx, "a request failed", "reference", reference, "error", err)
	return status, text + "; the server's log has the cause, under the reference " + reference
}

// describe returns the text of an error, or a summary if the text could name a server or its user.
func describe(err error) (text string, concealed bool) {
	if public, ok := fault.PublicText(err); ok {
		return public, false
	}
	switch {
	case isOutage(err) || fault.KindOf(err) == fault.Unavailable:
		return resourcePrefix.FindString(err.Error()) + "a server does not answer, or refuses the connection", true
	case namesServer(err):
		return resourcePrefix.FindString(err.Error()) + "the address, the login or the rights that Sluice has for a server are wrong", true
	}
	return accountName.ReplaceAllString(err.Error(), "(concealed)"), false
}

// isOutage reports whether a driver's error says that its server is away or overloaded.
func isOutage(err error) bool {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return answer.SeverityUnlocalized == "FATAL" || pgerrcode.IsConnectionException(answer.Code) || answer.Code == pgerrcode.ReadOnlySQLTransaction
	}
	if fault.KindOf(err) != fault.Internal {
		return false
	}
	return isNetworkError(err) || errors.Is(err, context.DeadlineExceeded) ||
		errors.Is(err, driver.ErrBadConn) || errors.Is(err, pgconn.ErrConnClosed) || errors.Is(err, io.ErrUnexpectedEOF)
}

func namesServer(err error) bool {
	if failed, ok := errors.AsType[*url.Error](err); ok && failed.Op != "parse" {
		return true
	}
	return fault.IsPrivate(err) || connect.IsUnknownCA(err) || isNetworkError(err)
}

func isNetworkError(err error) bool {
	return errors.As(err, new(*pgconn.ConnectError)) || errors.As(err, new(*net.OpError)) || errors.As(err, new(*net.DNSError))
}
