package console_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/simplifiedchinese"

	"github.com/sluice/sluice/internal/testbed"
)

func TestSlowAnAdminUploadsEditsExplainsAndRetracts(t *testing.T) {
	t.Parallel()
	s, b := newSite(t), newBrowser(t)
	token := s.token("admin")
	gbk, err := simplifiedchinese.GBK.NewEncoder().Bytes([]byte(
		"id,职位,职位描述,首次发布时间,最低薪资\na/1,厨师,\"one\r\ntwo\rthree\",2025-03-01T09:05:07.25Z,\nb,司机,,,面议\n"))
	require.NoError(t, err)
	b.open(s.url + "/files")
	b.enter("[name=token]", token+"\r")
	b.sees("main", "No files yet")
	b.do(chromedp.SetUploadFiles(chromedp.CSS("[name=file]"), []string{s.write("jobs.csv", gbk)}))
	b.set("[name=encoding]", "gb18030")
	b.press("#upload")
	b.sees("h1", "Partial")
	b.press(`main [href^="/rejected"]`)
	b.sees("tbody", "面议 not a number")
	status, mend := s.fetch(token, "/rejected/export?type=job&format=csv", nil)
	assert.Equal(t, http.StatusOK, status)
	assert.Contains(t, mend, "司机")

	untouched := `select concat(description, first_publish_datetime) from job`
	before := testbed.Value[string](t, s.DB, untouched)
	b.open(s.url + "/jobs/a%2F1")
	b.press("#edit")
	b.set("[name=name]", markup)
	b.set("[name=year]", "3")
	b.press("#save")
	b.sees("h1", markup)
	b.press("summary")
	b.sees("details", "厨师")
	assert.Equal(t, before, testbed.Value[string](t, s.DB, untouched), "a browser's line ends and a shortened time are no change")
	b.enter("#tags", "hot, new\r")
	b.sees("header.page", "hot new")

	b.press(`#source-1 [href^="/retract"]`)
	b.sees("main", "Computed again")
	b.press("#retract")
	b.sees("h1", "Succeeded")
	assert.Equal(t, "厨师", testbed.Value[string](t, s.DB, `select name from job`))

	status, refused := s.fetch(token, "/jobs/a%2F1", url.Values{"year": {"many"}})
	assert.Equal(t, http.StatusUnprocessableEntity, status)
	assert.Contains(t, refused, "year: not a number")
	assert.Equal(t, "many", formOf(refused).Get("year"))

	b.open(s.url + "/new-company")
	b.enter("[name=name]", "码头\r")
	b.sees("#source-1", "@system-ui/1/")
}
