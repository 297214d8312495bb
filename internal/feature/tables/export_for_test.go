package tables

import (
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/plan"
	"github.com/sluice/sluice/worker"
)

type FilesReport = filesReport

var Reporter = reporter

func Handlers(archives *archive.Service, plans *plan.Service) []worker.Handler {
	return services{Archives: archives, Plans: plans}.handlers()
}

var ExportSource = exportSource
