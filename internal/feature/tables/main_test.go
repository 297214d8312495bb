package tables_test

import (
	"flag"
	"testing"

	"github.com/sluice/sluice/internal/feature/tables"
	"github.com/sluice/sluice/internal/shell/program/programtest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.checks", "10") // the command line may ask for more
	programtest.Main(m, tables.New)
}
