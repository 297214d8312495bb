package script

import (
	"context"
	"encoding/json"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
)

// resume lets the retry of a changed script start from the beginning, unless the earlier version may have committed.
func resume(_ context.Context, _ bun.IDB, r *models.Resource, _ *Spec, tasks []models.Task) (_ resource.Resumption, err error) {
	var last progress
	if checkpoint := tasks[0].Checkpoint; checkpoint != nil {
		err = json.Unmarshal(checkpoint, &last)
	}
	if err == nil && last.Committing != nil {
		err = fault.Conflict.New("%s has changed since this run, which may have committed all or a part of it: "+
			"look what took effect before you start another with `sluice run %[1]s`", r.Ref())
	}
	return resource.Resumption{}, err
}
