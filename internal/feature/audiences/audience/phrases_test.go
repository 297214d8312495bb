package audience_test

import (
	"testing"

	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/feature/audiences/audience"
	"github.com/sluice/sluice/internal/shell/console/consoletest"
)

func TestEveryPhraseIsTranslated(t *testing.T) {
	t.Parallel()
	consoletest.CheckCodes(t, "..", "", audience.DeliveryStatuses())
	consoletest.CheckCodes(t, "..", "", rule.String.Operators())
	consoletest.CheckCodes(t, "..", "", []string{"onEnter", "onEach", "onLeave"})
	consoletest.CheckPhrases(t, "..")
}
