package tables_test

import (
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

// allocated is how many bytes the server has allocated since it started.
func allocated(c webtest.Caller) float64 {
	match := regexp.MustCompile(`(?m)^go_memstats_alloc_bytes_total (\S+)`).FindStringSubmatch(c.Call("GET /metrics").Body)
	require.NotNil(c.T, match)
	total, err := strconv.ParseFloat(match[1], 64)
	require.NoError(c.T, err)
	return total
}

const (
	formType  = "multipart/form-data; boundary=edge"
	formStart = "--edge\r\nContent-Disposition: form-data; name=page-id\r\n\r\n1\r\n"
	fileStart = "--edge\r\nContent-Disposition: form-data; name=file; filename=jobs.csv\r\n\r\n"
	formEnd   = "\r\n--edge--\r\n"
)

func TestAnUploadOverTheLimitIsNotHeldInMemory(t *testing.T) {
	t.Parallel()
	temporary := t.TempDir()
	c := webtest.Serve(t, testbed.NewSite(t).With("TMPDIR="+temporary), "server").As("operator")
	tooMuch := strings.Repeat(" ", archive.MaxUploadBytes+20<<10)
	for _, upload := range []struct{ route, contentType, start string }{
		{"POST /api/files", "text/csv", ""}, {"POST /api/files", formType, fileStart}, {"POST /files", formType, formStart + fileStart},
	} {
		before := allocated(c)
		a := c.WithHeader("Content-Type", upload.contentType).Send(upload.route, io.MultiReader(strings.NewReader(upload.start), strings.NewReader(tooMuch)))
		assert.Equal(t, http.StatusRequestEntityTooLarge, a.Status, upload)
		assert.Contains(t, a.Body, "over the limit of 128", upload)
		assert.Less(t, allocated(c)-before, float64(archive.MaxUploadBytes/2), upload)
	}
	left, err := os.ReadDir(temporary)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestAnUploadThatGoesThroughATemporaryFileIsStoredWhole(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "server")
	form := s.As("operator").WithHeader("Content-Type", formType)
	content := "job_id,name\n" + strings.Repeat("1,Cook\n", 17<<20/7)
	form.Want(http.StatusAccepted, "POST /api/files?type=job", fileStart, content, formEnd)
	form.Want(http.StatusSeeOther, "POST /files?type=job", formStart, fileStart, content, formEnd)
	assert.Equal(t, len(content), testbed.Value[int](t, s.DB, `select sum(length(content)) from sluice.file`), "both are the same file")
}
