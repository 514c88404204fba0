-- Takes back the places of claims that the ledger refused. Each goes back once, however often this runs.
--
-- ARGV  1  the claims' epoch
--       then (holder, sequence) pairs
-- Returns why the gate is closed, or how many places went back.
local epoch = tonumber(ARGV[1])

local gate, why = read_gate('open')
if not gate then return why end
if gate.epoch ~= epoch then return 'superseded' end

-- The gate has yet to count such a ticket, and its mark will keep it from doing so.
local function is_in_a_block(sequence)
  for first, block in pairs(gate.blocks) do
    if sequence >= tonumber(first) and sequence < first + block.size then return true end
  end
end

local returned = 0
for index = 2, #ARGV, 2 do
  local holder, sequence = ARGV[index], ARGV[index + 1]
  if redis.call('HSETNX', meta_key, 'returned:' .. sequence, '') == 1 and not is_in_a_block(tonumber(sequence)) then
    -- A holder keeps its place until the last of its tickets is refused.
    if (tonumber(redis.call('HGET', meta_key, 'twins:' .. holder)) or 0) > 0 then
      redis.call('HINCRBY', meta_key, 'twins:' .. holder, -1)
    elseif redis.call('SREM', holders_key, holder) == 1 then
      redis.call('ZREM', by_user_key, holder)
      redis.call('HDEL', meta_key, 'twins:' .. holder)
      redis.call('DECR', count_key)
      if gate.bucketed then
        redis.call('HINCRBY', meta_key, 'taken:' .. redis.call('HGET', buckets_key, holder), -1)
        redis.call('HDEL', buckets_key, holder)
      end
      returned = returned + 1
    end
  end
end
return returned
