-- Decides a batch of claims, and takes the caller's news along.
--
-- ARGV  1  the call, as for `enter_gate`, and with
--            sold_out_period  for how many milliseconds the caller would like it to stay sold out, or 0
--            turned_away      how many claims the caller has turned away by itself in such periods
--            published        outbox entries of that epoch that Kafka has
--       then the holders that claim
-- Returns why the gate is closed, or
--   epoch, sequence
--   verdicts        a word for each claim, the first that applies. Each comes with how many in a row have it.
--                     unpublished  holds a place that Kafka may not have yet; it is the next of `unpublished`
--                     held         holds a place
--                     cancelled, closed, paused, not_open, user_limit, sold_out
--                     leased_out   in place of those but user_limit while a block is out, as it may have the holder
--                     won          just now; the winners' sequences count up to `sequence`
--   stays_sold_out  if the caller has its period
--   sold_out_for    in how many milliseconds all periods are over
local call, first_claim = cjson.decode(ARGV[1]), 2

local gate, why = enter_gate(call)
if not gate then return why end
local refusal, turned_away, verdicts, sequences = refusal_for_all(gate), call.turned_away, {}, {}
local denial = gate.leased > 0 and 'leased_out' or refusal or 'sold_out'

local function decide()
  local room, winners, won, user_counts, last = room_in(gate), {}, {}, {}, 0
  for index, held in ipairs(redis.call('SMISMEMBER', holders_key, unpack(ARGV, first_claim))) do
    local holder = ARGV[first_claim + index - 1]
    local user = gate.limit > 1 and string.match(holder, '^[^\31]*')
    if user and not user_counts[user] then
      user_counts[user] = redis.call('ZLEXCOUNT', by_user_key, user_range(user))
    end

    local verdict
    if won[holder] or held == 1 then
      local sequence = won[holder] or unpublished_sequence(holder)
      verdict, sequences[#sequences + 1] = sequence and 'unpublished' or 'held', sequence
    elseif user and not refusal and user_counts[user] >= gate.limit then
      verdict, turned_away = 'user_limit', turned_away + 1
    elseif refusal or #winners >= room then
      verdict, turned_away = denial, turned_away + 1
    else
      local place = #winners + 1
      verdict, won[holder], winners[place] = 'won', gate.sequence + place, holder
      if user then user_counts[user] = user_counts[user] + 1 end
    end
    if verdicts[last - 1] ~= verdict then
      verdicts[last + 1], verdicts[last + 2], last = verdict, 0, last + 2
    end
    verdicts[last] = verdicts[last] + 1
  end

  if #winners > 0 then
    gate.count = add_holders(gate, winners)
    redis.call('HSET', outbox_key, digits(gate.sequence + 1), table.concat(winners, '\n'))
    gate.sequence = redis.call('HINCRBY', meta_key, 'sequence', #winners)
  end
end

if #call.published > 0 and gate.epoch == call.epoch then
  for index, entry in ipairs(call.published) do call.published[index] = digits(entry) end
  redis.call('HDEL', outbox_key, unpack(call.published))
end
if #ARGV >= first_claim then decide() end
if turned_away > 0 then redis.call('HINCRBY', meta_key, 'turned_away', turned_away) end

local stays_sold_out = call.sold_out_period > 0 and not refusal and gate.count >= gate.quantity
if stays_sold_out then
  gate.promised_until = math.max(gate.promised_until, gate.now + call.sold_out_period)
  redis.call('HSET', meta_key, 'promised_until', digits(gate.promised_until))
end
return reply {
  epoch = gate.epoch, sequence = gate.sequence, verdicts = verdicts, unpublished = sequences,
  stays_sold_out = stays_sold_out, sold_out_for = math.max(gate.promised_until + 1 - gate.now, 0),
}
