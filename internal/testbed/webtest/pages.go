package webtest

import (
	"html"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

var link = regexp.MustCompile(`href="([/?][^"]*)"`)

// Fetch gets a page or, with a form, posts that.
func (s *Site) Fetch(token, path string, form url.Values) (status int, page string) {
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(s.T.Context(), method, s.URL+path, strings.NewReader(form.Encode()))
	require.NoError(s.T, err)
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/x-www-form-urlencoded"}}
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	require.NoError(s.T, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(s.T, err)
	return response.StatusCode, string(body)
}

// Rendered returns a page, which must show without a fault of a template.
func (s *Site) Rendered(token, path string) string {
	s.T.Helper()
	status, page := s.Fetch(token, path, nil)
	require.Equal(s.T, http.StatusOK, status, "%s\n%s", path, page)
	for _, fault := range []string{Markup, "%!", "ZgotmplZ", "&lt;nil&gt;"} {
		assert.NotContains(s.T, page, fault, path)
	}
	return page
}

// Crawl opens every page that links lead to, in either language, and counts them.
func (s *Site) Crawl(token string) int { return len(s.LinkedPages(token)) }

// LinkedPages is Crawl, and returns the pages' addresses.
func (s *Site) LinkedPages(token string) (opened []string) {
	t := s.T
	queue, seen := []string{"/"}, map[string]bool{"/": true, "/queues/": true}
	for ; len(queue) > 0; queue = queue[1:] {
		from, err := url.Parse(queue[0])
		require.NoError(t, err)
		page := s.Rendered(token, queue[0])
		opened = append(opened, queue[0])
		for _, found := range link.FindAllStringSubmatch(page, -1) {
			to, err := from.Parse(html.UnescapeString(found[1]))
			require.NoError(t, err)
			if !seen[to.String()] && !strings.HasPrefix(to.Path, "/assets/") {
				seen[to.String()], queue = true, append(queue, to.String())
			}
		}
		from.RawQuery += "&language=zh-Hans"
		s.Rendered(token, from.String())
	}
	return opened
}

var troubleList = regexp.MustCompile(`(?s)<ul class="troubles">.*?</ul>`)

// UntilTheOverviewSays waits for a text among its troubles or, given "", for it to say that all is well.
func (s *Site) UntilTheOverviewSays(token, trouble string) {
	s.T.Helper()
	testbed.Until(s.T, "the overview says: "+trouble, func() bool {
		page := s.Rendered(token, "/")
		return strings.Contains(troubleList.FindString(page), trouble) && strings.Contains(page, "All is well") == (trouble == "")
	})
}

// Troubles returns the overview's list of troubles.
func (s *Site) Troubles(token string) string { return troubleList.FindString(s.Rendered(token, "/")) }
