package handlers

import (
	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/worker"
)

// SyncPipeline handles PIPELINE_SYNC: it copies what is to be copied, and applies the source's log.
func SyncPipeline(pipelines *pipeline.Service) worker.Handler {
	return handle(pipeline.SyncTask, pipelines.Sync)
}

// ReplayPipeline handles PIPELINE_REPLAY: it offers the rejected rows to the target again.
func ReplayPipeline(pipelines *pipeline.Service) worker.Handler {
	return handle(pipeline.ReplayTask, pipelines.Replay)
}

// ReleasePipeline handles PIPELINE_RELEASE: it drops the slot and the savepoint of a pipeline that is gone. It keeps trying
// whatever the cause, since a slot that stays fills the source's disk.
func ReleasePipeline(pipelines *pipeline.Service) worker.Handler {
	return pipeline.ReleaseTask.Handler(pipelines.Release)
}
