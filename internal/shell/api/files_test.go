package api

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnInputThatEmbedsAnUploadTakesABody(t *testing.T) {
	t.Parallel()
	type input struct{ Upload }
	assert.NotNil(t, describeFile[input]())
	assert.Nil(t, describeFile[ByID]())
}
