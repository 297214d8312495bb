package tables_test

import (
	"flag"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.checks", "10") // the command line may ask for more
	testbed.Main(m)
}
