-- Decides a batch of claims, and takes the caller's news along.
--
-- ARGV  1-8  as for `enter_gate`
--       9    how many (holder, sequence) pairs follow: claims of that epoch that Kafka has
--       then the holders that claim
-- Returns why the gate is closed, or {epoch, sequence, verdicts}. A verdict is the first of:
--   {sequence}  holds a place that Kafka may not have yet
--   'held'      holds a place
--   'cancelled', 'closed', 'paused', 'not_open', 'user_limit', 'sold_out'; while a block is out
--               'leased_out' in place of any of these, as the holder may have won from it
--   sequence    won just now
local first_published, first_claim = 10, 10 + 2 * tonumber(ARGV[9])

local gate, why = enter_gate()
if not gate then return why end

local function clear_published()
  local holders, done = {}, {}
  for index = first_published, first_claim - 1, 2 do holders[#holders + 1] = ARGV[index] end
  -- A holder who was refused and came again has a newer entry, which must stay.
  for index, sequence in ipairs(redis.call('HMGET', outbox_key, unpack(holders))) do
    if sequence == ARGV[first_published + 2 * index - 1] then done[#done + 1] = holders[index] end
  end
  if #done > 0 then redis.call('HDEL', outbox_key, unpack(done)) end
end

local function decide()
  local verdicts, winners, entries, won, user_counts = {}, {}, {}, {}, {}
  local refusal, room, denied = refusal_for_all(gate), gate.quantity - gate.count - gate.leased, 0
  local function deny(reason)
    denied = denied + 1
    return gate.leased > 0 and 'leased_out' or reason
  end

  for index, held in ipairs(redis.call('SMISMEMBER', holders_key, unpack(ARGV, first_claim))) do
    local holder = ARGV[first_claim + index - 1]
    local user = gate.limit > 1 and string.match(holder, '^[^\31]*')
    if user and not user_counts[user] then
      user_counts[user] = redis.call('ZLEXCOUNT', by_user_key, user_range(user))
    end

    if won[holder] then
      verdicts[index] = { won[holder] }
    elseif held == 1 then
      local unpublished = redis.call('HGET', outbox_key, holder)
      verdicts[index] = unpublished and { tonumber(unpublished) } or 'held'
    elseif refusal then
      verdicts[index] = deny(refusal)
    elseif user and user_counts[user] >= gate.limit then
      verdicts[index] = deny('user_limit')
    elseif #winners >= room then
      verdicts[index] = deny('sold_out')
    else
      local place = #winners + 1
      local sequence = gate.sequence + place
      verdicts[index], won[holder], winners[place] = sequence, sequence, holder
      entries[2 * place - 1], entries[2 * place] = holder, digits(sequence)
      if user then user_counts[user] = user_counts[user] + 1 end
    end
  end

  if #winners > 0 then
    add_holders(gate, winners)
    gate.sequence = redis.call('HINCRBY', meta_key, 'sequence', #winners)
    redis.call('HSET', outbox_key, unpack(entries))
  end
  if denied > 0 then redis.call('HINCRBY', meta_key, 'turned_away', denied) end
  return verdicts
end

if first_claim > first_published and gate.epoch == tonumber(ARGV[1]) then clear_published() end
local verdicts = #ARGV >= first_claim and decide() or {}
return { gate.epoch, gate.sequence, verdicts }
