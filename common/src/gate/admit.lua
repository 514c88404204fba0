-- Decides a batch of claims, and takes the caller's news along.
--
-- ARGV  1-8  as for `enter_gate`
--       9    for how many milliseconds the caller would like it to stay sold out, or 0
--       10   how many claims the caller has turned away by itself in such periods
--       11   how many outbox entries follow: batches of that epoch that Kafka has
--       then the holders that claim
-- Returns why the gate is closed, or {epoch, sequence, letters, denial, sequences, given, sold_out_for}. `letters` has
-- one for each claim, the first that applies:
--   u  holds a place that Kafka may not have yet; it is the next of `sequences`
--   h  holds a place
--   l  is at the user's limit
--   d  is denied, for `denial`: 'cancelled', 'closed', 'paused', 'not_open' or 'sold_out'. While a block is out
--      it is 'leased_out', as the holder may have won from it.
--   w  won just now; the winners' sequences count up to `sequence`
-- `given` is 1 if the caller has its period. All periods are over in `sold_out_for` milliseconds.
local period, turned_away = tonumber(ARGV[9]), tonumber(ARGV[10])
local first_published, first_claim = 12, 12 + tonumber(ARGV[11])

local gate, why = enter_gate()
if not gate then return why end
local refusal, letters, sequences = refusal_for_all(gate), {}, {}

local function decide()
  local room, winners, won, user_counts = room_in(gate), {}, {}, {}
  for index, held in ipairs(redis.call('SMISMEMBER', holders_key, unpack(ARGV, first_claim))) do
    local holder = ARGV[first_claim + index - 1]
    local user = gate.limit > 1 and string.match(holder, '^[^\31]*')
    if user and not user_counts[user] then
      user_counts[user] = redis.call('ZLEXCOUNT', by_user_key, user_range(user))
    end

    local letter
    if won[holder] or held == 1 then
      local sequence = won[holder] or unpublished_sequence(holder)
      letter, sequences[#sequences + 1] = sequence and 'u' or 'h', sequence
    elseif user and not refusal and user_counts[user] >= gate.limit then
      letter, turned_away = 'l', turned_away + 1
    elseif refusal or #winners >= room then
      letter, turned_away = 'd', turned_away + 1
    else
      local place = #winners + 1
      letter, won[holder], winners[place] = 'w', gate.sequence + place, holder
      if user then user_counts[user] = user_counts[user] + 1 end
    end
    letters[index] = letter
  end

  if #winners > 0 then
    gate.count = add_holders(gate, winners)
    redis.call('HSET', outbox_key, digits(gate.sequence + 1), table.concat(winners, '\n'))
    gate.sequence = redis.call('HINCRBY', meta_key, 'sequence', #winners)
  end
end

if first_claim > first_published and gate.epoch == tonumber(ARGV[1]) then
  redis.call('HDEL', outbox_key, unpack(ARGV, first_published, first_claim - 1))
end
if #ARGV >= first_claim then decide() end
if turned_away > 0 then redis.call('HINCRBY', meta_key, 'turned_away', turned_away) end

local now, given = gate.now, period > 0 and not refusal and gate.count >= gate.quantity
if given then
  gate.sold_out_until = math.max(gate.sold_out_until, now + period)
  redis.call('HSET', meta_key, 'promised_until', digits(gate.sold_out_until))
end
local denial = gate.leased > 0 and 'leased_out' or refusal or 'sold_out'
local sold_out_for = math.max(gate.sold_out_until + 1 - now, 0)
return { gate.epoch, gate.sequence, table.concat(letters), denial, sequences, given and 1 or 0, sold_out_for }
