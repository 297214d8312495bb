package server_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/feature/tables/record"
)

func TestAFilesOptionsAreGivenAndKept(t *testing.T) {
	t.Parallel()
	c := newSite(t, "up").as("operator")
	const file = "id;salary_min;first_publish_datetime\na;15.000;03/04/2025 12:00\n"
	assert.Contains(t, c.want(http.StatusBadRequest, "POST /api/files?decimal=x", file).body, "the decimal mark is")
	c.finish(c.want(http.StatusAccepted, "POST /api/files?dates=dmy&decimal=,", file))
	assert.Equal(t, "15000.00", c.get("/api/jobs/a").text("salary_min"))

	c.finish(c.want(http.StatusAccepted, "POST /api/files/merge", `{"file": "`+record.Hash(file)+`", "dates": "mdy"}`))
	c.finish(c.want(http.StatusAccepted, "POST /api/files", file))
	assert.Contains(t, c.get("/api/jobs/a").text("first_publish_datetime"), "2025-03-04")
}
