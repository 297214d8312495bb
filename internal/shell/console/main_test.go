package console_test

import (
	"testing"

	"github.com/sluice/sluice/internal/shell/program/programtest"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func TestMain(m *testing.M) { programtest.Main(m, webtest.Handlers) }
