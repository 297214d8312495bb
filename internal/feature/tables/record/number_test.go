package record

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/cells"
	"github.com/sluice/sluice/internal/platform/sheet"
)

func TestPlainNumbersRoundAsAllOthers(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 1))
	digits := func(least, most int) (text []byte) {
		for range least + random.IntN(most-least+1) {
			text = append(text, "0459"[random.IntN(4)])
		}
		return text
	}
	for range 5000 {
		value, scale := digits(1, 4), random.Int32N(15)
		if fraction := digits(0, 20); len(fraction) > 0 {
			value = fmt.Appendf(value, ".%s", fraction)
		}
		want, err := cells.Conventions{}.Scaled(sheet.Cell{Kind: sheet.Text, Value: value}, scale, true)
		require.NoError(t, err)
		got, ok := plainScaled(value, scale)
		require.True(t, ok, "%s", value)
		require.Equal(t, want.Int64(), got, "%s to %d places", value, scale)
	}
}
