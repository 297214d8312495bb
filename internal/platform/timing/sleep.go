package timing

import (
	"context"
	"time"
)

// Sleep waits for d, or until ctx ends. It returns ctx's error, which a caller that checks ctx itself may ignore.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
