package console_test

import (
	"testing"

	"github.com/sluice/sluice/internal/shell/console/consoletest"
	"github.com/sluice/sluice/models"
)

func TestEveryPhraseIsTranslated(t *testing.T) {
	t.Parallel()
	consoletest.CheckCodes(t, ".", "", models.Statuses())
	consoletest.CheckCodes(t, ".", "", models.RunStatuses())
	consoletest.CheckCodes(t, ".", "", models.Skips())
	consoletest.CheckCodes(t, ".", "", models.Occasions())
	consoletest.CheckPhrases(t, ".", "Work", "Act", "Data", "System")
}
