-- Empties a gate and stamps it for a new epoch. It stays closed until `open.lua`.
--
-- ARGV  1  the call, as for `enter_gate`
-- Returns 'superseded' if a newer epoch has the keys, or 0.
local call = cjson.decode(ARGV[1])
local epoch = call.epoch

local current = tonumber(redis.pcall('HGET', meta_key, 'epoch'))
if current and current > epoch then return 'superseded' end
-- A call that was sent twice must not empty the gate again.
if current == epoch then return 0 end

redis.call('UNLINK', unpack(KEYS))
redis.call('HSET', meta_key, 'epoch', digits(epoch), 'history', history(), 'phase', 'loading', 'sequence', '0',
  'blocks', '{}', 'turned_away', '0', 'promised_until', '0')
write_rules(call.rules)
redis.call('SET', count_key, '0')
redis.call('SADD', holders_key, SENTINEL)
redis.call('HSET', outbox_key, SENTINEL, '')
redis.call('ZADD', by_user_key, '0', SENTINEL)
return 0
