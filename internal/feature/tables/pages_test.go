package tables_test

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/simplifiedchinese"

	"github.com/sluice/sluice/internal/feature/tables/tablestest"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/browsertest"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func TestSlowAnAdminUploadsEditsExplainsAndRetracts(t *testing.T) {
	t.Parallel()
	s, b := webtest.NewSite(t, "up"), browsertest.New(t)
	token := s.Token("admin")
	gbk, err := simplifiedchinese.GBK.NewEncoder().Bytes([]byte(
		"id,职位,职位描述,首次发布时间,最低薪资\na/1,厨师,\"one\r\ntwo\rthree\",2025-03-01T09:05:07.25Z,\nb,司机,,,面议\n"))
	require.NoError(t, err)
	b.Open(s.URL + "/files")
	b.Enter("[name=token]", token+"\r")
	b.Sees("main", "No files yet")
	b.Do(chromedp.SetUploadFiles(chromedp.CSS("[name=file]"), []string{s.File("jobs.csv", string(gbk))}))
	b.Set("[name=encoding]", "gb18030")
	b.Press("#upload")
	b.Sees("h1", "Partial")
	b.Press(`main [href^="/rejected"]`)
	b.Sees("tbody", "面议 not a number")
	status, mend := s.Fetch(token, "/rejected/export?type=job&format=csv", nil)
	assert.Equal(t, http.StatusOK, status)
	assert.Contains(t, mend, "司机")

	untouched := `select concat(description, first_publish_datetime) from job`
	before := testbed.Value[string](t, s.DB, untouched)
	b.Open(s.URL + "/jobs/a%2F1")
	b.Press("#edit")
	b.Set("[name=name]", webtest.Markup)
	b.Set("[name=year]", "3")
	b.Press("#save")
	b.Sees("h1", webtest.Markup)
	b.Press("summary")
	b.Sees("details", "厨师")
	assert.Equal(t, before, testbed.Value[string](t, s.DB, untouched), "a browser's line ends and a shortened time are no change")
	b.Enter("#tags", "hot, new\r")
	b.Sees("header.page", "hot new")

	b.Press(`#source-1 [href^="/retract"]`)
	b.Sees("main", "Computed again")
	b.Press("#retract")
	b.Sees("h1", "Succeeded")
	assert.Equal(t, "厨师", testbed.Value[string](t, s.DB, `select name from job`))

	status, refused := s.Fetch(token, "/jobs/a%2F1", url.Values{"year": {"many"}})
	assert.Equal(t, http.StatusUnprocessableEntity, status)
	assert.Contains(t, refused, "year: not a number")
	assert.Equal(t, "many", webtest.FormOf(refused).Get("year"))

	b.Open(s.URL + "/new-company")
	b.Enter("[name=name]", "码头\r")
	b.Sees("#source-1", "@system-ui/1/")
}

func TestSlowAnUploadTakesOptionsAndSaysWhatWasNotRead(t *testing.T) {
	t.Parallel()
	s, b := webtest.NewSite(t, "up"), browsertest.New(t)
	file := s.File("jobs.csv", "x;above;1\nID;Salary Min;First Publish Datetime;Year;<b>Notes\na;15.000;03/04/2025;;x\nb;lots;;many;\n")
	b.Open(s.URL + "/files")
	b.Enter("[name=token]", s.Token("operator")+"\r")
	b.Sees("main", "No files yet")
	b.Do(chromedp.SetUploadFiles(chromedp.CSS("[name=file]"), []string{file}))
	b.Set("[name=dates]", "dmy")
	b.Set("[name=decimal]", ",")
	b.Press("#upload")
	b.Sees("#status", "Partial")
	b.Sees(".notice code", "<b>Notes")
	b.Sees("main", "jobs.csv: row 1 is above the header")
	b.Open(s.URL + "/files")
	b.Sees("tbody code", "<b>Notes")
	b.Open(s.URL + "/rejected")
	b.Sees("tbody tr:first-child", "Salary Min")
	b.Sees("tbody tr:last-child", "Year")
}

func TestTheOverviewShowsAnUnreadableFileThatLaterSyncsPassOver(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	token, repository := s.Token("viewer"), tablestest.SmallRepository(t)
	require.NoError(t, os.WriteFile(filepath.Join(repository, "2025", "03-01", "job.zip"), []byte("no zip"), 0o600))
	s.Run(3, "sync", repository, "--as", "example.com/ada/data")
	s.Run(0, "sync", repository, "--as", "example.com/ada/data")
	assert.Contains(t, s.Troubles(token), "job.zip")

	s.Run(0, "retract", testbed.Value[string](t, s.DB, `select uri from sluice.archive where state = 'unreadable'`), "--yes")
	s.UntilTheOverviewSays(token, "")
}
