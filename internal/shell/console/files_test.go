package console_test

import (
	"testing"

	"github.com/chromedp/chromedp"
)

func TestSlowAnUploadTakesOptionsAndSaysWhatWasNotRead(t *testing.T) {
	t.Parallel()
	s, b := newSite(t), newBrowser(t)
	file := s.write("jobs.csv", []byte("x;above;1\nID;Salary Min;First Publish Datetime;Year;<b>Notes\na;15.000;03/04/2025;;x\nb;lots;;many;\n"))
	b.open(s.url + "/files")
	b.enter("[name=token]", s.token("operator")+"\r")
	b.sees("main", "No files yet")
	b.do(chromedp.SetUploadFiles(chromedp.CSS("[name=file]"), []string{file}))
	b.set("[name=dates]", "dmy")
	b.set("[name=decimal]", ",")
	b.press("#upload")
	b.sees("#status", "Partial")
	b.sees(".notice code", "<b>Notes")
	b.sees("main", "jobs.csv: row 1 is above the header")
	b.open(s.url + "/files")
	b.sees("tbody code", "<b>Notes")
	b.open(s.url + "/rejected")
	b.sees("tbody tr:first-child", "Salary Min")
	b.sees("tbody tr:last-child", "Year")
}
