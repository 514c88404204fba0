-- Finds the places of some users.
--
-- ARGV  the users
-- Returns why the gate is closed, or {their holders, 1 if the outbox has any of those}.
local gate, why = read_gate('open')
if not gate then return why end

local holders, unpublished_ones = {}, 0
for _, user in ipairs(ARGV) do
  local own = gate.keyed and redis.call('ZRANGEBYLEX', by_user_key, user_range(user))
    or redis.call('SISMEMBER', holders_key, user) == 1 and { user } or {}
  for _, holder in ipairs(own) do
    holders[#holders + 1] = holder
    if unpublished_sequence(holder) then unpublished_ones = 1 end
  end
end
return { holders, unpublished_ones }
