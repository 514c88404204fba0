-- Takes back a gateway's block of places with its winners, and gives it a new one.
--
-- ARGV  1  the call, as for `enter_gate`, and with
--            returned  the first sequence of the block that goes back, which is of the call's epoch; or 0
--            wanted    the most places that it wants
--       then (holder, sequence, 1 if Kafka has the claim) for each winner of the old block
-- Returns why the gate is closed, or
--   epoch, sequence, size  the new block ends at that sequence
--   open_for               in how many milliseconds the campaign closes, if it ever does
local call, first_winner = cjson.decode(ARGV[1]), 2
local returned = digits(call.returned)
-- Blocks shrink with the stock, so that no gateway sits on the last places.
local SHARE, SMALLEST = 4, 2

local gate, why = enter_gate(call)
if not gate then return why end

-- A winner who has a place already, or whose ticket the ledger has refused, leaves this one free.
local function add_winners()
  local holders = {}
  for index = first_winner, #ARGV, 3 do
    local holder, sequence = ARGV[index], ARGV[index + 1]
    if redis.call('HEXISTS', meta_key, 'returned:' .. sequence) == 0 then
      if redis.call('SISMEMBER', holders_key, holder) == 0 then
        holders[#holders + 1] = holder
      else
        redis.call('HINCRBY', meta_key, 'twins:' .. holder, 1)
      end
      if ARGV[index + 2] ~= '1' then redis.call('HSET', outbox_key, sequence, holder) end
    end
  end
  if #holders > 0 then gate.count = add_holders(gate, holders) end
end

if gate.epoch == call.epoch and gate.blocks[returned] then
  add_winners()
  gate.leased, gate.blocks[returned] = gate.leased - gate.blocks[returned].size, nil
end

local size = math.min(call.wanted, math.floor(room_in(gate) / SHARE))
if size < SMALLEST or denial_for_all(gate) or call.rules_epoch < gate.epoch then
  size = 0
else
  gate.blocks[digits(gate.sequence + 1)] = { size = size, deadline = gate.now + ABANDONED_AFTER }
  gate.sequence = redis.call('HINCRBY', meta_key, 'sequence', size)
end
redis.call('HSET', meta_key, 'blocks', cjson.encode(gate.blocks))
local open_for = gate.closes_at > 0 and math.max(gate.closes_at - gate.now, 0)
return reply { epoch = gate.epoch, sequence = gate.sequence, size = size, open_for = open_for }
