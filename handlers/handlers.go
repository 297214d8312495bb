// Package handlers is the catalogue of Sluice's own task types: one short strategy a file, over the packages that do
// the work. It is not part of the promised API.
package handlers

import (
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/worker"
)

// judged marks the errors that no retry can mend: all those that name a fault of the input.
func judged(err error) error {
	if !fault.Passing(err) {
		return worker.Permanent(err)
	}
	return err
}
