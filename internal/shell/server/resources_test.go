package server_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed/webtest"
)

func TestVersionsFoldersAndTheRecycleBin(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "server")
	root, op := s.As("admin"), s.As("operator")
	const path = "/api/resources/tag/hot"
	op.PostResources(`{kind: Tag, name: Hot, folder: sales/east, description: first}`, `{kind: Tag, name: b, folder: sales}`, `{kind: Task, name: c, folder: salesmen, spec: {type: say}}`)
	root.Want(http.StatusOK, "POST /api/resources", `{"kind": "Tag", "name": "hot", "description": "second"}`)
	assert.Equal(t, []string{"admin", "operator"}, op.Get(path+"/history").Column("actor"))
	assert.Equal(t, []string{"b"}, op.List("/api/resources?folder=sales", "name"))

	op.Want(http.StatusConflict, "POST "+path+"/restore")
	op.Want(http.StatusNotFound, "POST "+path+"/restore?version=3")
	assert.Equal(t, []string{"3"}, op.Want(http.StatusOK, "POST "+path+"/restore?version=1").Column("version"))
	assert.Equal(t, "first", op.Get(path).Text("description"))
	assert.Equal(t, []string{"b", "Hot"}, op.List("/api/resources?folder=sales", "name"))
	assert.Equal(t, []string{"c"}, op.List("/api/resources?kind=task", "name"))

	op.Want(http.StatusOK, "DELETE "+path)
	op.Want(http.StatusNotFound, "GET "+path)
	assert.Equal(t, []string{"b", "c"}, op.List("/api/resources", "name"))
	assert.Equal(t, []string{"Hot"}, op.List("/api/resources?deleted=true", "name"))
	assert.Contains(t, s.Run(0, "history", "tag/hot").Stderr, "recycle bin")
	assert.Contains(t, s.Run(0, "history", "tag/hot", "--version", "2").Stdout, "description: second")
	s.Run(0, "restore", "tag/hot")
	assert.Equal(t, "first", op.Get(path).Text("description"))
	s.Run(0, "restore", "tag/hot", "2")
	assert.Equal(t, "second", op.Get(path).Text("description"))
	s.Run(2, "restore", "tag/hot", "last")
	s.Run(1, "history", "tag/hot", "--version", "9")

	assert.Equal(t, []string{"resource.restore", "resource.restore", "resource.delete", "resource.restore", "resource.apply", "resource.apply"},
		root.List("/api/audit?target=tag/hot", "action"))
	assert.Regexp(t, `^WHEN .*\n.* operator +resource.delete +tag/Hot\n$`, s.Run(0, "audit", "--actor", "operator", "--action", "resource.delete").Stdout)
}

// A restore goes by way of YAML, in which much text would pass for something else.
func TestARestoreBringsBackEveryValueAsItWas(t *testing.T) {
	t.Parallel()
	c := webtest.NewSite(t, "server").As("operator")
	args := map[string]any{"numbers": json.RawMessage(`[12345678901234567890123, 1.50, -0.1, null, true, {}, []]`)}
	for _, text := range []string{
		"", " a ", "007", "1e3", "1e999", "0x1F", "1_000", "12345678901234567890123", "true", "no", "null", "~", "<<", "=", "2025-03-01", "- a", "a: b",
		"#a", "*a", "---", "a\n", " a\n\tb \n\n", "a\rb", "\t", "\u0085", "\u00a0", "\u2028", "\ufeff", "\x7f", "\U0001F600", `\u0000`, "'\"",
		strings.Repeat("long  text ", 30),
	} {
		args[text] = text
	}
	encoded, err := json.Marshal(args)
	require.NoError(t, err)
	c.PostResources(`{"kind": "Task", "name": "t", "spec": {"type": "say", "args": ` + string(encoded) + `}}`)
	before := c.Get("/api/resources/task/t").Text("spec")
	require.JSONEq(t, string(encoded), webtest.Decode[webtest.Object](t, before).Text("args"))

	c.Want(http.StatusOK, "DELETE /api/resources/task/t")
	c.Want(http.StatusOK, "POST /api/resources/task/t/restore")
	assert.Equal(t, before, c.Get("/api/resources/task/t").Text("spec")) // JSONEq would round the numbers
}
