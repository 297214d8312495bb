// Package handlers names Sluice's built-in task types, each under the feature that handles it. The names are stored in tasks,
// so they never change. The package is not part of the promised API.
package handlers

// The task types of internal/feature/tables.
const (
	// DataDownloadPlan lists a repository, and spawns a download for each file that is new.
	DataDownloadPlan = "DATA_DOWNLOAD_PLAN"
	// MetadataDownload reads a list of repositories, and keeps a plan for each.
	MetadataDownload = "METADATA_DOWNLOAD"
	// DataRetractPlan stops the files under a prefix, and spawns a removal for each URI.
	DataRetractPlan = "DATA_RETRACT_PLAN"
	// DataRetract takes a page of one URI's source rows out, and recomputes their records.
	DataRetract = "DATA_RETRACT"
	// JobDataDownload and the other downloads store a file, read it, and spawn a merge for each page.
	JobDataDownload        = "JOB_DATA_DOWNLOAD"
	CompanyDataDownload    = "COMPANY_DATA_DOWNLOAD"
	JobTagDataDownload     = "JOB_TAG_DATA_DOWNLOAD"
	CompanyTagDataDownload = "COMPANY_TAG_DATA_DOWNLOAD"
	// JobDataStorageAndMerge and the other merges write one page to the source table and the main table.
	JobDataStorageAndMerge        = "JOB_DATA_STORAGE_AND_MERGE"
	CompanyDataStorageAndMerge    = "COMPANY_DATA_STORAGE_AND_MERGE"
	JobTagDataStorageAndMerge     = "JOB_TAG_DATA_STORAGE_AND_MERGE"
	CompanyTagDataStorageAndMerge = "COMPANY_TAG_DATA_STORAGE_AND_MERGE"
)

// The task types of internal/feature/audiences.
const (
	// AudienceSelect finds who enters and who leaves and, unless the run is held, spawns the deliveries.
	AudienceSelect = "AUDIENCE_SELECT"
	// AudienceApply spawns the deliveries of a diff that was held, and has been approved.
	AudienceApply = "AUDIENCE_APPLY"
	// AudienceDeliver does the steps that are due for a range of members.
	AudienceDeliver = "AUDIENCE_DELIVER"
)

// The task types of internal/feature/flows.
const (
	// FlowAdvance starts each group of a flow once those before it have ended.
	FlowAdvance = "FLOW_ADVANCE"
)

// The task types of internal/feature/scripts.
const (
	// ScriptRun runs a script's statements in one transaction.
	ScriptRun = "SCRIPT_RUN"
)

// The task types of internal/feature/pipelines.
const (
	// PipelineSync copies what is to be copied, and applies the source's log.
	PipelineSync = "PIPELINE_SYNC"
	// PipelineReplay offers the rejected rows to the target again.
	PipelineReplay = "PIPELINE_REPLAY"
	// PipelineRelease drops the slot and the savepoint of a pipeline that is gone.
	PipelineRelease = "PIPELINE_RELEASE"
)

// The task types of internal/feature/graphs.
const (
	// ExtractionTrigger asks an extractor to start, and keeps the id that it answers with.
	ExtractionTrigger = "KG_TRIGGER"
	// ExtractionTimeout fails an extraction whose extractor has fallen silent.
	ExtractionTimeout = "KG_TIMEOUT"
	// GraphSync brings a graph's target in line with what is published.
	GraphSync = "KG_SYNC"
)

// The task types that every binary has.
const (
	// EventCheck starts a resource once all the runs that it follows have ended. It belongs to scheduler/firing.
	EventCheck = "EVENT_CHECK"
	// ParameterRead runs the queries that a user's task names in its arguments, and spawns that task. It belongs to internal/core/parameter.
	ParameterRead = "PARAMETER_READ"
	// NoticeSend sends one notice on one channel. It belongs to internal/core/notice.
	NoticeSend = "NOTICE_SEND"
)
