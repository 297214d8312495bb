package server_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func TestAFilesOptionsAreGivenAndKept(t *testing.T) {
	t.Parallel()
	c := webtest.NewSite(t, "up").As("operator")
	const file = "id;salary_min;first_publish_datetime\na;15.000;03/04/2025 12:00\n"
	assert.Contains(t, c.Want(http.StatusBadRequest, "POST /api/files?decimal=x", file).Body, "the decimal mark is")
	c.Finish(c.Want(http.StatusAccepted, "POST /api/files?dates=dmy&decimal=,", file))
	assert.Equal(t, "15000.00", c.Get("/api/jobs/a").Text("salary_min"))

	c.Finish(c.Want(http.StatusAccepted, "POST /api/files/merge", `{"file": "`+record.Hash(file)+`", "dates": "mdy"}`))
	c.Finish(c.Want(http.StatusAccepted, "POST /api/files", file))
	assert.Contains(t, c.Get("/api/jobs/a").Text("first_publish_datetime"), "2025-03-04")
}
