package audience_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed/webtest"
)

func TestAHeldRunIsRejectedOrApproved(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	c := s.As("operator")
	c.PostResources(`{kind: Audience, name: all, spec: {dataset: jobs, rule: {field: name, operator: notNull}, onEnter: [{action: tag, with: {tag: hot}}]}}`)
	rejected := c.RunResource("audience/all") // its dataset is empty
	require.Equal(t, "held", rejected.Text("status"))
	c.Want(http.StatusOK, "POST /api/runs/"+rejected.Text("id")+"/reject")
	c.Want(http.StatusConflict, "POST /api/runs/"+rejected.Text("id")+"/approve")

	approved := c.RunResource("audience/all").Text("id")
	assert.Equal(t, "succeeded", c.Finish(c.Want(http.StatusAccepted, "POST /api/runs/"+approved+"/approve")).Text("status"))
	assert.Subset(t, s.Did("operator"), []string{"run.reject " + rejected.Text("id"), "run.approve " + approved})
}
