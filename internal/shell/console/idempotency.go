package console

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"regexp"
	"slices"

	"github.com/sluice/sluice/internal/core/submission"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/spool"
)

// pageIDField is the hidden field that holds a random id of the page that a form is on. Two submissions with the same id
// and the same content are one.
const pageIDField = "page-id"

// formMemoryBytes is the most of a form's files that is held in memory.
const formMemoryBytes = 4 << 20

// postedFormTag matches only what a template wrote, because html/template escapes the brackets in users' text.
var postedFormTag = regexp.MustCompile(`<form\s[^>]*\bmethod="post"[^>]*>`)

// withPageID adds a new id to every form of a page that posts, so that no template can forget it.
func withPageID(page []byte) []byte {
	return postedFormTag.ReplaceAll(page, fmt.Appendf(nil, `$0<input type="hidden" name="%s" value="%s" autocomplete="off">`, pageIDField, rand.Text()))
}

// handleOnce handles the first submission of a form, and gives each repeat the same answer. A request that has no page id was
// not sent by a form, and is always handled.
func (v *Visit) handleOnce(handle func(*Visit) error) error {
	if err := v.readFiles(); err != nil {
		return err
	}
	if form := v.Request.MultipartForm; form != nil {
		defer func() { _ = form.RemoveAll() }() // the answer does not depend on it
	}
	if v.Request.PostForm.Get(pageIDField) == "" {
		return handle(v)
	}
	digest, err := v.digest()
	if err != nil {
		return fmt.Errorf("read the form's files: %w", err)
	}
	request := v.Context
	repeated, err := submission.Once(request, v.DB, digest, func(ctx context.Context) *submission.Answer {
		v.Context = ctx
		defer func() { v.Context = request }()
		if err := handle(v); err != nil {
			// The form may have acted before it failed, so the error is the answer to repeats too. A 503 says that it has not.
			if v.fail(err); v.answer != nil && v.answer.Status == http.StatusServiceUnavailable {
				return nil
			}
		} else if v.answer != nil && v.answer.Status >= http.StatusBadRequest {
			return nil // a refused form changed nothing, and its page holds what was typed, which may be a secret
		}
		return v.answer
	})
	switch {
	case repeated != nil:
		v.send(repeated)
	case err != nil && v.answer != nil:
		v.Log.ErrorContext(request, "a form was answered, but a repeat of it may not be", "route", v.Request.Pattern, "error", err)
		return nil
	}
	return err
}

// readFiles reads a multipart form. Files that do not fit in formMemoryBytes go to temporary files.
func (v *Visit) readFiles() error {
	err := v.Request.ParseMultipartForm(formMemoryBytes)
	if _, onDisk := errors.AsType[*fs.PathError](err); onDisk {
		return fmt.Errorf("%w: %w", spool.ErrDisk, err)
	}
	if err != nil && !errors.Is(err, http.ErrNotMultipart) {
		return fault.Usage.New("the form does not read: %w", err)
	}
	return nil
}

// digest identifies a submission by its sender, target, fields and files. It does not hash the body, because a browser chooses a new
// multipart boundary for each submission.
func (v *Visit) digest() ([]byte, error) {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q", []string{v.Actor.Name, v.Actor.Role.String(), v.Actor.Tenant.String(), v.Request.URL.RequestURI(), v.Request.PostForm.Encode()})
	if form := v.Request.MultipartForm; form != nil {
		for _, field := range slices.Sorted(maps.Keys(form.File)) {
			for _, header := range form.File[field] {
				fmt.Fprintf(hash, "%q %q %d ", field, header.Filename, header.Size)
				file, err := header.Open()
				if err != nil {
					return nil, err
				}
				_, err = io.Copy(hash, file)
				if err := errors.Join(err, file.Close()); err != nil {
					return nil, err
				}
			}
		}
	}
	return hash.Sum(nil), nil
}
