package server_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/graphs/extraction/extractiontest"
)

func TestACallerOfTheAPICanSayWhatItHasSeen(t *testing.T) {
	t.Parallel()
	c := graphSite(t, "", extractiontest.Accept)
	task := reviewable(c, extractiontest.Entity("job", "Cook", ""), extractiontest.Entity("job", "Welder", ""))
	cook, welder := candidate(c, task, "Cook"), candidate(c, task, "Welder")

	c.Want(http.StatusOK, "POST /api/candidates/"+cook+"/reject?revision=0")
	c.Want(http.StatusConflict, "POST /api/candidates/"+cook+"/approve?revision=0")
	c.Want(http.StatusConflict, "POST /api/candidates/"+cook+"/merge?revision=0", `{"into": "`+welder+`"}`)
	c.Want(http.StatusConflict, "POST /api/candidates/approve", `{"ids": ["`+cook+`"], "revision": 0}`)
	assert.Contains(t, c.Want(http.StatusOK, "POST /api/candidates/"+cook+"/approve").Body, `"revision":2`)

	var preview struct{ Digest string }
	require.NoError(t, json.Unmarshal([]byte(c.Want(http.StatusOK, "POST /api/publish?dry_run=true&task_id="+task).Body), &preview))
	approveAll(c, task)
	c.Want(http.StatusConflict, "POST /api/publish?task_id="+task+"&digest="+preview.Digest)
	c.Want(http.StatusOK, "POST /api/candidates/"+welder+"/reopen?revision=3")
	c.Want(http.StatusOK, "POST /api/publish?task_id="+task+"&digest="+preview.Digest)
}
