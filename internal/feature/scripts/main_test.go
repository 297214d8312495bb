package scripts_test

import (
	"testing"

	"github.com/sluice/sluice/internal/feature/scripts"
	"github.com/sluice/sluice/internal/shell/program/programtest"
	"github.com/sluice/sluice/internal/testbed/marktest"
)

func TestMain(m *testing.M) { programtest.Main(m, scripts.New, marktest.Handlers) }
