-- Takes back the places of claims that the ledger refused. Each goes back once, however often this runs.
--
-- ARGV  1  the claims' epoch
--       then (holder, sequence) pairs
-- Returns why the gate is closed, or {how many places went back, the gate's sequence}.
local epoch = tonumber(ARGV[1])

local gate, why = read_gate('open')
if not gate then return why end
if gate.epoch ~= epoch then return 'superseded' end

local returned = 0
for index = 2, #ARGV, 2 do
  local holder, sequence = ARGV[index], ARGV[index + 1]
  if redis.call('HSETNX', meta_key, 'returned:' .. sequence, '') == 1
    and redis.call('SREM', holders_key, holder) == 1 then
    redis.call('ZREM', by_user_key, holder)
    redis.call('DECR', count_key)
    returned = returned + 1
  end
end
return { returned, gate.sequence }
