package server_test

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
)

// allocated is how many bytes the server has allocated since it started.
func (c caller) allocated() float64 {
	match := regexp.MustCompile(`(?m)^go_memstats_alloc_bytes_total (\S+)`).FindStringSubmatch(c.call("GET /metrics").body)
	require.NotNil(c.t, match)
	total, err := strconv.ParseFloat(match[1], 64)
	require.NoError(c.t, err)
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
	c := serve(t, testbed.NewSite(t).With("TMPDIR="+temporary), "server").as("operator")
	tooMuch := strings.Repeat(" ", archive.MaxUploadBytes+20<<10)
	for _, upload := range []struct{ route, contentType, start string }{
		{"POST /api/files", "text/csv", ""}, {"POST /api/files", formType, fileStart}, {"POST /files", formType, formStart + fileStart},
	} {
		before := c.allocated()
		a := c.with("Content-Type", upload.contentType).send(upload.route, io.MultiReader(strings.NewReader(upload.start), strings.NewReader(tooMuch)))
		assert.Equal(t, http.StatusRequestEntityTooLarge, a.status, upload)
		assert.Contains(t, a.body, "over the limit of 128", upload)
		assert.Less(t, c.allocated()-before, float64(archive.MaxUploadBytes/2), upload)
	}
	left, err := os.ReadDir(temporary)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestAnUploadThatGoesThroughATemporaryFileIsStoredWhole(t *testing.T) {
	t.Parallel()
	s := newSite(t, "server")
	form := s.as("operator").with("Content-Type", formType)
	content := "job_id,name\n" + strings.Repeat("1,Cook\n", 17<<20/7)
	form.want(http.StatusAccepted, "POST /api/files?type=job", fileStart, content, formEnd)
	form.want(http.StatusSeeOther, "POST /files?type=job", formStart, fileStart, content, formEnd)
	assert.Equal(t, len(content), testbed.Value[int](t, s.DB, `select sum(length(content)) from sluice.file`), "both are the same file")
}
