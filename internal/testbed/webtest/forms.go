package webtest

import (
	"bytes"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	textarea = regexp.MustCompile(`(?s)<textarea[^>]*>\n(.*)</textarea>`)
	input    = regexp.MustCompile(`<input[^>]* name="([^"]+)"[^>]* value="([^"]*)"`)
	menu     = regexp.MustCompile(`(?s)<select[^>]* name="([^"]+)"[^>]*>(.*?)</select>`)
	option   = regexp.MustCompile(`<option value="([^"]*)"( selected)?`)
)

// FormOf is what a browser would send of a page's inputs, untouched.
func FormOf(page string) url.Values {
	form := url.Values{}
	for _, found := range input.FindAllStringSubmatch(page, -1) {
		form.Set(found[1], strings.ReplaceAll(html.UnescapeString(found[2]), "\n", ""))
	}
	for _, found := range menu.FindAllStringSubmatch(page, -1) {
		for i, choice := range option.FindAllStringSubmatch(found[2], -1) {
			if i == 0 || choice[2] != "" {
				form.Set(found[1], html.UnescapeString(choice[1]))
			}
		}
	}
	if found := textarea.FindStringSubmatch(page); found != nil {
		form.Set("document", html.UnescapeString(found[1]))
	}
	return form
}

var postedForm = regexp.MustCompile(`(?s)<form[^>]* method="post" action="([^"]+)".*?</form>`)

// Click posts the form of the first button that has a label, and returns the page that this leads to.
func (s *Site) Click(token, page, label string) string {
	s.T.Helper()
	button := regexp.MustCompile(`<button(?:[^>]* name="(\w+)" value="([^"]*)")?[^>]*>` + label + `</button>`)
	_, shown := s.Fetch(token, page, nil)
	for _, found := range postedForm.FindAllStringSubmatch(shown, -1) {
		if pressed := button.FindStringSubmatch(found[0]); pressed != nil {
			form := FormOf(found[0])
			if pressed[1] != "" {
				form.Set(pressed[1], html.UnescapeString(pressed[2]))
			}
			status, next := s.Fetch(token, html.UnescapeString(found[1]), form)
			require.Equal(s.T, http.StatusOK, status, next)
			return next
		}
	}
	require.FailNow(s.T, page+" has no button "+label, shown)
	return ""
}

var hiddenInput = regexp.MustCompile(`<input type="hidden" name="([^"]+)" value="([^"]*)"`)

// Later returns a function that submits the form with a label on a page as the page is now, with the fields of a button.
func (s *Site) Later(token, page, label string) func(status int, button ...string) string {
	_, shown := s.Fetch(token, page, nil)
	for _, found := range postedForm.FindAllStringSubmatch(shown, -1) {
		if !regexp.MustCompile(`<button[^>]*>` + label).MatchString(found[0]) {
			continue
		}
		return func(want int, button ...string) string {
			form := url.Values{}
			for _, field := range hiddenInput.FindAllStringSubmatch(found[0], -1) {
				form.Add(field[1], html.UnescapeString(field[2]))
			}
			for i := 0; i < len(button); i += 2 {
				form.Add(button[i], button[i+1])
			}
			status, next := s.Fetch(token, html.UnescapeString(found[1]), form)
			require.Equal(s.T, want, status, next)
			return next
		}
	}
	require.FailNow(s.T, page+" has no button "+label, shown)
	return nil
}

// Post sends a body, and returns the status and the address of the redirect, which it does not follow.
func (s *Site) Post(token, path, contentType string, body []byte) (status int, location string) {
	request, err := http.NewRequestWithContext(s.T.Context(), http.MethodPost, s.URL+path, bytes.NewReader(body))
	require.NoError(s.T, err)
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {contentType}}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	require.NoError(s.T, err)
	require.NoError(s.T, response.Body.Close())
	return response.StatusCode, response.Header.Get("Location")
}

// DoubleClick submits a form twice at once, and once more afterwards. Each submission must lead to the page that it returns.
func (s *Site) DoubleClick(token, path string, form url.Values) string {
	s.T.Helper()
	var statuses [3]int
	var locations [3]string
	submit := func(i int) {
		statuses[i], locations[i] = s.Post(token, path, "application/x-www-form-urlencoded", []byte(form.Encode()))
	}
	var both sync.WaitGroup
	both.Go(func() { submit(0) })
	submit(1)
	both.Wait()
	submit(2)
	assert.Equal(s.T, [3]int{http.StatusSeeOther, http.StatusSeeOther, http.StatusSeeOther}, statuses, path)
	assert.Equal(s.T, [3]string{locations[0], locations[0], locations[0]}, locations, path)
	return locations[0]
}
