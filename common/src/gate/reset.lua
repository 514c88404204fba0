-- Empties a gate and stamps it for a new epoch. It stays closed until `open.lua`.
--
-- ARGV  1    the epoch
--       2-7  the rules
-- Returns 'superseded' if a newer epoch has the keys, or 0.
local epoch = tonumber(ARGV[1])

local current = tonumber(redis.pcall('HGET', meta_key, 'epoch'))
if current and current > epoch then return 'superseded' end
-- A call that was sent twice must not empty the gate again.
if current == epoch then return 0 end

redis.call('UNLINK', unpack(KEYS))
redis.call('HSET', meta_key, 'epoch', ARGV[1], 'history', history(), 'phase', 'loading', 'sequence', '0',
  'blocks', '{}', 'turned_away', '0', 'promised_until', '0')
write_rules(2)
redis.call('SET', count_key, '0')
redis.call('SADD', holders_key, SENTINEL)
redis.call('HSET', outbox_key, SENTINEL, '')
redis.call('ZADD', by_user_key, '0', SENTINEL)
return 0
