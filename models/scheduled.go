package models

// The task types of flows, events, scripts and parameters.
const (
	FlowAdvance   = "FLOW_ADVANCE"
	EventCheck    = "EVENT_CHECK"
	ScriptRun     = "SCRIPT_RUN"
	ParameterRead = "PARAMETER_READ"
)
