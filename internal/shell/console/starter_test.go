package console

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestANewResourceStartsFromAKindThatHasAnExample(t *testing.T) {
	t.Parallel()
	c, kinds := New(Config{}), []string{"WithoutExample", "Task", "Tag"}
	kind, document := c.starter("", kinds)
	assert.Equal(t, "Task", kind)
	assert.Contains(t, document, "name: my-task")
	kind, document = c.starter("Tag", kinds)
	assert.Equal(t, "Tag", kind)
	assert.Contains(t, document, "name: my-tag")
}
