package review_test

import (
	"testing"

	"github.com/sluice/sluice/internal/feature/graphs/extraction"
	"github.com/sluice/sluice/internal/feature/graphs/review"
	"github.com/sluice/sluice/internal/shell/console/consoletest"
)

func TestEveryPhraseIsTranslated(t *testing.T) {
	t.Parallel()
	consoletest.CheckCodes(t, "..", "", extraction.Statuses())
	consoletest.CheckCodes(t, "..", "candidate.", review.CandidateStatuses())
	consoletest.CheckPhrases(t, "..", "Graph")
}
