package server_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/testbed/webtest"
)

func TestEveryListIsThereWhileItIsEmpty(t *testing.T) {
	t.Parallel()
	c := webtest.NewSite(t, "server").As("admin")
	for _, row := range routes {
		if strings.HasPrefix(row.pattern, "GET /api/") && row.status == http.StatusOK {
			c.Want(http.StatusOK, fill(row.pattern))
		}
	}
	c.PostResources(`{kind: Audience, name: a, spec: {dataset: jobs, rule: {field: name, operator: notNull}, onEnter: [{action: tag, with: {tag: t}}]}}`)
	c.Get("/api/audiences/a/preview")
	c.Run(3, "run", "audience/a") // it is held, since its dataset is empty
	assert.Equal(t, "true", c.Get("/api/runs/"+c.Get("/api/runs").Column("id")[0]).Text("held"))
}
