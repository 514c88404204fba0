-- Lists one user's places.
--
-- ARGV  1  the user
--       2  the holder to go on after, or ''
--       3  how many at most
-- Returns why the gate is closed, or {epoch, {{holder, its sequence if Kafka may not have it, its bucket}, ...}}.
local user, after, most = ARGV[1], ARGV[2], ARGV[3]

local gate, why = read_gate('open')
if not gate then return why end

local holders = {}
if gate.keyed then
  local first, last = user_range(user)
  holders = redis.call('ZRANGEBYLEX', by_user_key, after == '' and first or '(' .. after, last, 'LIMIT', 0, most)
elseif after == '' and redis.call('SISMEMBER', holders_key, user) == 1 then
  holders = { user }
end

local places = {}
for index, holder in ipairs(holders) do
  places[index] = { holder, unpublished_sequence(holder) or false, redis.call('HGET', buckets_key, holder) }
end
return { gate.epoch, places }
