package pipeline_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/feature/audiences"
	"github.com/sluice/sluice/internal/feature/pipelines"
	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/feature/pipelines/pipelinetest"
	"github.com/sluice/sluice/internal/feature/scripts"
	"github.com/sluice/sluice/internal/feature/tables"
	"github.com/sluice/sluice/internal/shell/program/programtest"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
)

func TestMain(m *testing.M) {
	programtest.Main(m, pipelines.New, tables.New, audiences.New, scripts.New)
}

// site has the Connection crm to a source. Its pipeline is named p, and so is its schema in Sluice's own database.
type site struct {
	*testbed.Site
	t      testing.TB
	source *pipelinetest.Source
}

func newSite(t testing.TB, source *pipelinetest.Source) *site {
	s := &site{testbed.NewSite(t).With("SLUICE_SECRET_CRM=" + source.URL), t, source}
	s.Apply(0, fmt.Sprintf(`{kind: Connection, name: crm, spec: {driver: %s, url: "${secret:CRM}"}}`, source.Driver))
	return s
}

func on(t *testing.T, driver connection.Driver) *site {
	t.Parallel()
	return newSite(t, pipelinetest.New(t, driver))
}

func onBoth(t *testing.T, test func(*testing.T, *site)) {
	t.Parallel()
	for _, driver := range pipelinetest.Drivers() {
		t.Run(string(driver), func(t *testing.T) { test(t, on(t, driver)) })
	}
}

func document(spec string) string {
	return `{kind: Pipeline, name: p, spec: {source: crm, policy: {retry: {max: 0}}, ` + spec + `}}`
}

func (s *site) define(spec string) { s.t.Helper(); s.Apply(0, document(spec)) }

// run returns the run's counters.
func (s *site) run(status int) models.Counters {
	s.t.Helper()
	return testbed.JSON[models.Run](s.t, s.Run(status, "run", "pipeline/p", "--json")).Counters
}

// says runs the pipeline, which must end so and say all of those.
func (s *site) says(status int, texts ...string) {
	s.t.Helper()
	result := s.Run(status, "run", "pipeline/p")
	for _, text := range texts {
		assert.Contains(s.t, result.Stdout+result.Stderr, text)
	}
}

func (s *site) exec(statements string) {
	s.t.Helper()
	testbed.Exec(s.t, s.DB, statements)
}

// has checks a query on the target.
func (s *site) has(query string, want ...string) {
	s.t.Helper()
	assert.ElementsMatch(s.t, want, pipelinetest.Rows(s.t, s.DB.DB, query), query)
}

func (s *site) status() pipeline.Status {
	s.t.Helper()
	return testbed.JSON[pipeline.Status](s.t, s.Run(0, "pipeline", "show", "p", "--json"))
}
