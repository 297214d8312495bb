package console_test

import (
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/sluice/sluice/internal/testbed/browsertest"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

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
