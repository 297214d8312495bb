package flows_test

import (
	"testing"

	"github.com/sluice/sluice/internal/feature/flows"
	"github.com/sluice/sluice/internal/feature/scripts"
	"github.com/sluice/sluice/internal/shell/program/programtest"
	"github.com/sluice/sluice/internal/testbed/marktest"
)

// A flow does no work of its own, so its members here are scripts.
func TestMain(m *testing.M) { programtest.Main(m, flows.New, scripts.New, marktest.Handlers) }
