package tables_test

import (
	"testing"

	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/merge"
	"github.com/sluice/sluice/internal/shell/console/consoletest"
)

func TestEveryPhraseIsTranslated(t *testing.T) {
	t.Parallel()
	consoletest.CheckCodes(t, ".", "", archive.States())
	consoletest.CheckPhrases(t, ".", append(merge.Rules(),
		"unreadable files: %s", "files with too many rejected rows: %s", "files left half done: %s", "rows rejected in the last 7 days: %s")...)
}
