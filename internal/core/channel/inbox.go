package channel

import (
	"context"
	"errors"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

// Inbox reports whether it is the console's inbox, whose notices the caller stores instead of sending them.
func (s Spec) Inbox() bool { return types[s.Type] == inbox{} }

type inbox struct{}

func (inbox) fields() fields                 { return fields{} }
func (inbox) check(*Spec, *resource.Checker) {}

func (inbox) send(context.Context, Sender, *Spec, models.Notice) error {
	return worker.Permanent(errors.New("a notice for the inbox is stored, not sent"))
}
