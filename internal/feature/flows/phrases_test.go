package flows_test

import (
	"testing"

	"github.com/sluice/sluice/internal/shell/console/consoletest"
)

func TestEveryPhraseIsTranslated(t *testing.T) {
	t.Parallel()
	consoletest.CheckPhrases(t, ".")
}
