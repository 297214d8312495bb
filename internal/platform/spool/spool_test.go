package spool_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/spool"
)

const inMemory = 16 << 20

func TestBytesReadBackOnBothSidesOfMemory(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	for size, expected := range map[int64]int64{0: 0, 9: 9, inMemory: 0, inMemory + 9: 0, inMemory + 10: inMemory + 10} {
		content := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(content)
		b, err := spool.From(bytes.NewReader(content), expected)
		require.NoError(t, err)
		whole, err := io.ReadAll(spool.Reader(b))
		require.NoError(t, err)
		assert.True(t, bytes.Equal(content, whole), size)

		for _, offset := range []int64{0, 7, inMemory - 3, inMemory, inMemory + 7, inMemory + 99} {
			got, want := make([]byte, 5), make([]byte, 5)
			n, err := b.ReadAt(got, offset)
			wantN, wantErr := bytes.NewReader(content).ReadAt(want, offset)
			assert.Equal(t, []any{want, wantN, wantErr}, []any{got, n, err}, "%d at %d", size, offset)
		}
		left, err := os.ReadDir(dir)
		require.NoError(t, err)
		assert.Empty(t, left, "a killed process would leave it")
		require.NoError(t, b.Close())
	}
}

func TestAFailureOfTheDiskIsMarked(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	_, err := spool.From(bytes.NewReader(make([]byte, inMemory+1)), 0)
	require.ErrorIs(t, err, spool.ErrDisk)
}
