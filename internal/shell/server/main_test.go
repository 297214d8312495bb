package server_test

import (
	"testing"

	"github.com/sluice/sluice/internal/feature/audiences"
	"github.com/sluice/sluice/internal/feature/endpoints"
	"github.com/sluice/sluice/internal/feature/flows"
	"github.com/sluice/sluice/internal/feature/graphs"
	"github.com/sluice/sluice/internal/feature/pipelines"
	"github.com/sluice/sluice/internal/feature/scripts"
	"github.com/sluice/sluice/internal/feature/tables"
	"github.com/sluice/sluice/internal/shell/program/programtest"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func TestMain(m *testing.M) {
	programtest.Main(m, tables.New, audiences.New, scripts.New, flows.New, graphs.New, pipelines.New, endpoints.New, webtest.Handlers)
}
