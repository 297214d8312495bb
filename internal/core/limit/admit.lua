-- Admits one call, or says how long to wait. Times are in microseconds.
--
-- KEYS: the log. It is one sorted set, so that Redis evicts all of a limit's state or none of it. Its members are:
--   a slot's id       scored by when the slot comes free
--   "whole:<run id>"  scored 0: no slot is missing while this server runs
--   "lost:<run id>"   scored by minus the time at which the log was found not to be whole
--   "opens"           scored by minus the time before which no call is admitted
-- ARGV: calls, per, the call's time-out, the slot's id (empty: only look), the time of a loss that this script has
-- reported (0: none), and how long that loss closes the limit.
--
-- Returns 0 when admitted, minus the time of the loss when the log is lost, and otherwise the wait.
local log = KEYS[1]
local calls, per, timeout, slot = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4]
local reported, closed = tonumber(ARGV[5]), tonumber(ARGV[6])

local function timeOf(member)
    return -(tonumber(redis.call('ZSCORE', log, member)) or 0)
end

local clock = redis.call('TIME')
local now = clock[1] * 1000000 + clock[2]

-- A restart or a failover may have dropped the newest slots and kept the rest.
local info = redis.call('INFO', 'server')
local at = string.find(info, 'run_id:', 1, true)
local server = at and string.sub(info, at + 7, at + 46) or ''

local opens = timeOf('opens')
if not redis.call('ZSCORE', log, 'whole:' .. server) then
    -- What the caller read for an earlier loss does not cover the calls that were admitted since.
    redis.call('ZADD', log, 'NX', -now, 'lost:' .. server)
    local lost = timeOf('lost:' .. server)
    if lost ~= reported then
        return -lost
    end
    opens = math.max(opens, now + closed)
    redis.call('ZREMRANGEBYSCORE', log, '-inf', 0)
    redis.call('ZADD', log, 0, 'whole:' .. server, -opens, 'opens')
end
if opens > now then
    return opens - now
end

redis.call('ZREMRANGEBYSCORE', log, '(0', now)
if redis.call('ZCOUNT', log, '(0', '+inf') >= calls and not redis.call('ZSCORE', log, slot) then
    -- A call that is under way may end at any moment, and so free its slot as soon as one span from now.
    local frees = redis.call('ZRANGE', log, -calls, -calls, 'WITHSCORES')[2]
    return math.min(frees - now, per)
end
if slot ~= '' then
    redis.call('ZADD', log, now + timeout + per, slot)
end
return 0
