-- Gives places to other holders. No count changes.
--
-- ARGV  (holder, new holder) pairs
-- Returns why the gate is closed, or 0.
local gate, why = read_gate('open')
if not gate then return why end

local function move_field(key, old, new)
  local value = redis.call('HGET', key, old)
  if value then
    redis.call('HSET', key, new, value)
    redis.call('HDEL', key, old)
  end
end

for index = 1, #ARGV, 2 do
  local old, new = ARGV[index], ARGV[index + 1]
  -- If that has been done, the old holder is a new user.
  if redis.call('SISMEMBER', holders_key, new) == 0 and redis.call('SREM', holders_key, old) == 1 then
    redis.call('SADD', holders_key, new)
    if redis.call('ZREM', by_user_key, old) == 1 then redis.call('ZADD', by_user_key, 0, new) end
    move_field(buckets_key, old, new)
    move_field(meta_key, 'twins:' .. old, 'twins:' .. new)
  end
end
return 0
