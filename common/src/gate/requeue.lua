-- Gives holders whose claims were lost new tickets, and leaves them in the outbox for the sweeper.
--
-- ARGV  1  the epoch
--       2  the sequence at which the caller found the claims lost
--       then the holders
-- Returns why the gate is closed, nil if it has moved since, or its new sequence.
local epoch, sequence, first_holder = tonumber(ARGV[1]), tonumber(ARGV[2]), 3

local gate, why = read_gate('open')
if not gate then return why end
if gate.epoch ~= epoch or gate.sequence ~= sequence then return nil end

local holders = { unpack(ARGV, first_holder) }
local buckets = gate.bucketed and redis.call('HMGET', buckets_key, unpack(holders)) or {}
for _, bucket in ipairs(buckets) do
  if not bucket then return nil end
end
return add_to_outbox(gate, holders, buckets)
