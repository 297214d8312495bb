-- Closes a limit for a while, unless it is closed for longer already.
-- KEYS: the log, which admit.lua describes. ARGV: the while, in microseconds.
local clock = redis.call('TIME')
local opens = clock[1] * 1000000 + clock[2] + ARGV[1]
return redis.call('ZADD', KEYS[1], 'LT', -opens, 'opens')
