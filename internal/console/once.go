package console

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/submission"
)

// pageIDField is the hidden field that holds a random id of the page that a form is on. Two submissions with the same id
// and the same content are one.
const pageIDField = "page-id"

// postedFormTag matches only what a template wrote, because html/template escapes the brackets in users' text.
var postedFormTag = regexp.MustCompile(`<form\s[^>]*\bmethod="post"[^>]*>`)

// withPageID adds a new id to every form of a page that posts, so that no template can forget it.
func withPageID(page []byte) []byte {
	return postedFormTag.ReplaceAll(page, fmt.Appendf(nil, `$0<input type="hidden" name="%s" value="%s" autocomplete="off">`, pageIDField, rand.Text()))
}

// acts reports whether a route must not be repeated. The exceptions only read, or answer with a cookie, which is never stored.
func (r route) acts() bool {
	path, posted := strings.CutPrefix(r.pattern, "POST ")
	return posted && !slices.Contains([]string{"/builder/preview", "/endpoints/{name}", "/sign-in", "/sign-out", "/preferences"}, path)
}

// once handles the first submission of a form, and gives each repeat the same answer. A request that has no page id was
// not sent by a form, and is always handled.
func (v *visit) once(handle func(*visit) error) error {
	pageID, content, err := v.submitted()
	if err != nil {
		return fault.Usage.New("the form does not read: %w", err)
	}
	if pageID == "" {
		return handle(v)
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", []string{v.actor.Name, v.actor.Role.String(), v.actor.Tenant.String(), v.r.URL.RequestURI(), content}))
	request := v.ctx
	repeated, err := submission.Once(request, v.Engine.DB, digest[:], func(ctx context.Context) *submission.Answer {
		v.ctx = ctx
		defer func() { v.ctx = request }()
		if err := handle(v); err != nil {
			v.fail(err) // the form may have acted before it failed, so the error is the answer to repeats too
		} else if v.answer != nil && v.answer.Status >= http.StatusBadRequest {
			return nil // a refused form changed nothing, and its page holds what was typed, which may be a secret
		}
		return v.answer
	})
	switch {
	case repeated != nil:
		v.send(repeated)
	case err != nil && v.answer != nil:
		v.Engine.Log.ErrorContext(request, "a form was answered, but a repeat of it will not be", "route", v.r.Pattern, "error", err)
		return nil
	}
	return err
}

// submitted returns the form's page id, and a text that differs wherever two submissions' fields do.
func (v *visit) submitted() (pageID, content string, err error) {
	mediaType, params, _ := mime.ParseMediaType(v.r.Header.Get("Content-Type")) // the handler refuses a type that it cannot read
	if mediaType != "multipart/form-data" {
		return v.r.PostForm.Get(pageIDField), v.r.PostForm.Encode(), nil
	}
	// A browser chooses a new boundary for each submission, so the parts are compared, not the body.
	body, err := io.ReadAll(v.r.Body)
	if err != nil {
		return "", "", err
	}
	v.r.Body = io.NopCloser(bytes.NewReader(body))
	hash := sha256.New()
	for parts := multipart.NewReader(bytes.NewReader(body), params["boundary"]); ; {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			return pageID, string(hash.Sum(nil)), nil
		} else if err != nil {
			return "", "", err
		}
		var id strings.Builder
		var into io.Writer = hash
		if part.FormName() == pageIDField {
			into = io.MultiWriter(hash, &id)
		}
		length, err := io.Copy(into, part)
		if err != nil {
			return "", "", err
		}
		fmt.Fprintf(hash, "%q %q %d", part.FormName(), part.FileName(), length)
		pageID += id.String()
	}
}
