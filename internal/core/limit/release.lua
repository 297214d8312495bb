-- Ends a call: its slot comes free one span from now.
-- KEYS: the log. ARGV: per in microseconds, and the slot's id.
local clock = redis.call('TIME')
return redis.call('ZADD', KEYS[1], clock[1] * 1000000 + clock[2] + ARGV[1], ARGV[2])
