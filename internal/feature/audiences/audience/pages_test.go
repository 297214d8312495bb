package audience_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/feature/tables/tablestest"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func TestAnAudienceIsTriedRejectedDeletedAndRestored(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	token := s.Token("operator")
	s.Run(0, "import", tablestest.JobsFile(s))
	s.Click(token, "/files", "Merge again")
	named := func(name string) {
		s.Apply(0, `{kind: Audience, name: 厨师, spec: {dataset: jobs, rule: {field: name, operator: "=", value: `+name+`},
  onEnter: [{action: tag, with: {tag: cook}}], hold: {maxLeft: 1}}}`)
	}
	named("厨师")
	assert.Contains(t, s.Click(token, "/audiences/厨师", "Dry run"), "This is a dry run")
	s.Run(0, "run", "audience/厨师")
	named("Go")
	s.Run(3, "run", "audience/厨师")
	held := "/runs/" + testbed.Value[string](t, s.DB, `select id from sluice.run where status = 'held'`)
	assert.Contains(t, s.Click(token, held, "Reject"), "Rejected")

	const page = "/resources/audience/厨师"
	assert.Contains(t, s.Click(token, page+"?version=1", "Restore this version"), "value: 厨师")
	assert.Contains(t, s.Click(token, page, "Delete"), "Recycle bin")
	assert.Contains(t, s.Click(token, "/resources?deleted=1", "Restore"), "Open in the builder")
}

func TestARunThatMovedNobodyIsNotListedAsIfItHad(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	token := s.Token("operator")
	named := func(name string) {
		s.Apply(0, `{kind: Audience, name: a, spec: {dataset: jobs, rule: {field: name, operator: "=", value: `+name+`}, hold: {maxLeft: 1}}}`)
	}
	s.Run(0, "import", s.File("jobs.csv", "job_id,name\n1,Cook\n2,Cook\n3,Baker\n"))
	named("Cook")
	s.Run(0, "run", "audience/a", "--dry-run")
	lists := []string{"/audiences", "/audiences/a", "/runs?resource=audience/a"}
	for _, page := range lists {
		shown := s.Rendered(token, page)
		assert.NotContains(t, shown, "+2", page)
		assert.Contains(t, shown, "2 would enter, and 0 would leave.", page)
	}

	s.Run(0, "run", "audience/a")
	s.Run(0, "run", "audience/a", "--dry-run")
	assert.Contains(t, s.Rendered(token, "/audiences"), "2 members, +2 −0", "a dry run does not hide the last real one")

	named("Baker")
	s.Run(3, "run", "audience/a")
	assert.Contains(t, s.Rendered(token, "/audiences/a"), "The last run was held.")
	s.Run(0, "reject", testbed.Value[string](t, s.DB, `select id from sluice.run where held`))
	for _, page := range lists {
		shown := s.Rendered(token, page)
		assert.NotContains(t, shown, "+1 −2", page)
		assert.NotContains(t, shown, "The last run was held.", page)
		assert.Contains(t, shown, ">Rejected</span>", page)
	}
}
