package engine

import (
	"context"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// wakeupChannel is the channel on which idle workers hear of new messages. It only saves them the wait for their next look.
// All the databases of a Redis server share its channels.
func wakeupChannel(client *redis.Client) string {
	return "sluice:bell:" + strconv.Itoa(client.Options().DB)
}

// publishWakeup names the queues that messages have just been sent to.
func publishWakeup(ctx context.Context, client *redis.Client, asynqQueues []string) {
	client.Publish(ctx, wakeupChannel(client), strings.Join(asynqQueues, "\n"))
}

// listen tells the poller of each ring, until ctx ends.
func (p *poller) listen(ctx context.Context) {
	subscription := p.Subscribe(ctx, wakeupChannel(p.Client))
	defer context.AfterFunc(ctx, func() { _ = subscription.Close() })()
	for rung := range subscription.Channel() {
		for queue := range strings.SplitSeq(rung.Payload, "\n") {
			if stocked, ours := p.nonEmpty[redisKey(queue, "pending")]; ours {
				stocked.Store(true)
				p.woken.Raise()
			}
		}
	}
}
