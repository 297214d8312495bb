package handlers

import (
	"github.com/sluice/sluice/internal/feature/audiences/audience"
	"github.com/sluice/sluice/worker"
)

// Select handles AUDIENCE_SELECT: it finds who enters and who leaves and, unless the run is held, spawns the deliveries.
func Select(audiences *audience.Service) worker.Handler {
	return handle(audience.SelectTask, audiences.Select)
}

// Apply handles AUDIENCE_APPLY: it spawns the deliveries of a diff that was held, and has been approved.
func Apply() worker.Handler {
	return handle(audience.ApplyTask, audience.Apply)
}

// Deliver handles AUDIENCE_DELIVER: it does the steps that are due for a range of members.
func Deliver(audiences *audience.Service) worker.Handler {
	return handle(audience.DeliverTask, audiences.Deliver)
}
