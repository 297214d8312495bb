package fault_test

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/fault"
)

func TestKindOfIsTheOutermostKind(t *testing.T) {
	t.Parallel()
	missing := fault.NotFound.New("no plan")
	for err, want := range map[error]fault.Kind{
		nil:                                    fault.Internal,
		io.EOF:                                 fault.Internal,
		missing:                                fault.NotFound,
		fmt.Errorf("run: %w", missing):         fault.NotFound,
		errors.Join(io.EOF, missing):           fault.NotFound,
		fault.Invalid.New("file: %w", missing): fault.Invalid,
	} {
		assert.Equal(t, want, fault.KindOf(err), "%v", err)
	}
}

func TestNewKeepsTheMessageAndTheCause(t *testing.T) {
	t.Parallel()
	err := fault.Unavailable.New("port %d: %w", 5, io.EOF)
	require.EqualError(t, err, "port 5: EOF")
	require.ErrorIs(t, err, io.EOF)
}
