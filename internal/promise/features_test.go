package promise

import (
	"log/slog"

	"github.com/sluice/sluice/internal/feature/audiences"
	"github.com/sluice/sluice/internal/feature/endpoints"
	"github.com/sluice/sluice/internal/feature/flows"
	"github.com/sluice/sluice/internal/feature/graphs"
	"github.com/sluice/sluice/internal/feature/pipelines"
	"github.com/sluice/sluice/internal/feature/scripts"
	"github.com/sluice/sluice/internal/feature/tables"
	"github.com/sluice/sluice/internal/platform/settings"
	"github.com/sluice/sluice/internal/shell/program"
)

// features are those of the real binary, which a test in the root package checks.
var features = []program.Constructor{tables.New, audiences.New, scripts.New, flows.New, graphs.New, pipelines.New, endpoints.New}

// unconnected is the whole program, for a test to list what it has.
func unconnected() *program.Program {
	p := program.New(settings.Settings{}, slog.New(slog.DiscardHandler), features...)
	defer p.Close() // listing needs no pool
	return p
}
