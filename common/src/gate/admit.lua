-- Decides a batch of claims, and takes the caller's news along.
--
-- ARGV  1  the call, as for `enter_gate`, and with
--            sold_out_period  for how many milliseconds the caller would like it to stay sold out, or 0
--            turned_away      how many claims the caller has turned away by itself in such periods
--            published        outbox entries of that epoch that Kafka has
--            round            if there are rounds, the one that the claims are for: `opens_at` and `ends_at`
--            buckets          that round's, each with its `name` and `quantity`
--            wanted           for each claim, which of those it is for
--       then the holders that claim
-- Returns why the gate is closed, or
--   epoch, sequence, admitted, now
--   verdicts        a word for each claim, the first that applies. Each comes with how many in a row have it.
--                     outdated     the caller's rules are of an earlier epoch
--                     unpublished  holds a place that Kafka may not have yet; it is the next of `unpublished`
--                     held         holds a place
--                     cancelled, closed, round_over, paused, not_open, user_limit, sold_out
--                     leased_out   in place of those but user_limit while a block is out, as it may have the holder
--                     won          just now; the winners' sequences count up to `sequence`
--   held_buckets    the bucket of each that is unpublished or held
--   sold_out_period  the one that the caller has, or 0
--   sold_out_for    in how many milliseconds all periods are over
local call, first_claim = cjson.decode(ARGV[1]), 2

local gate, why = enter_gate(call)
if not gate then return why end
local all_denied, round, buckets = denial_for_all(gate), call.round, call.buckets
local turned_away, verdicts, sequences, held_buckets = call.turned_away, {}, {}, {}
if round and all_denied ~= 'cancelled' and all_denied ~= 'closed' then
  all_denied = gate.now >= round.ends_at and 'round_over' or all_denied or gate.now < round.opens_at and 'not_open'
end
local denial = gate.leased > 0 and 'leased_out' or all_denied or 'sold_out'
for _, bucket in ipairs(buckets) do
  bucket.room = bucket.quantity - (redis.call('HGET', meta_key, 'taken:' .. bucket.name) or 0)
end

local function decide()
  local room, winners, their_buckets, won, user_counts, last = room_in(gate), {}, {}, {}, {}, 0
  for index, held in ipairs(redis.call('SMISMEMBER', holders_key, unpack(ARGV, first_claim))) do
    local holder, bucket = ARGV[first_claim + index - 1], buckets[call.wanted[index]]
    local user = gate.keyed and gate.limit > 0 and string.match(holder, '^[^\31]*')
    if user and not user_counts[user] then
      user_counts[user] = redis.call('ZLEXCOUNT', by_user_key, user_range(user))
    end

    local verdict
    if won[holder] or held == 1 then
      local sequence = won[holder] and gate.sequence + won[holder] or unpublished_sequence(holder)
      verdict, sequences[#sequences + 1] = sequence and 'unpublished' or 'held', sequence
      if bucket then
        held_buckets[#held_buckets + 1] = their_buckets[won[holder]] or redis.call('HGET', buckets_key, holder)
      end
    elseif user and not all_denied and user_counts[user] >= gate.limit then
      verdict, turned_away = 'user_limit', turned_away + 1
    elseif all_denied or #winners >= room or (bucket and bucket.room <= 0) then
      verdict, turned_away = denial, turned_away + 1
    else
      local place = #winners + 1
      verdict, won[holder], winners[place] = 'won', place, holder
      if user then user_counts[user] = user_counts[user] + 1 end
      if bucket then their_buckets[place], bucket.room = bucket.name, bucket.room - 1 end
    end
    if verdicts[last - 1] ~= verdict then
      verdicts[last + 1], verdicts[last + 2], last = verdict, 0, last + 2
    end
    verdicts[last] = verdicts[last] + 1
  end

  if #winners > 0 then
    gate.count = add_holders(gate, winners)
    if gate.bucketed then add_buckets(winners, their_buckets) end
    gate.sequence = add_to_outbox(gate, winners, their_buckets)
  end
end

local function is_sold_out()
  local has_room = #buckets == 0
  for _, bucket in ipairs(buckets) do has_room = has_room or bucket.room > 0 end
  return gate.count >= gate.quantity or not has_room
end

if #call.published > 0 and gate.epoch == call.epoch then
  for index, entry in ipairs(call.published) do call.published[index] = digits(entry) end
  redis.call('HDEL', outbox_key, unpack(call.published))
end
local claims, is_outdated = #ARGV - first_claim + 1, call.rules_epoch < gate.epoch
if is_outdated then
  verdicts = { 'outdated', claims }
elseif claims > 0 then
  decide()
end
if turned_away > 0 then redis.call('HINCRBY', meta_key, 'turned_away', turned_away) end

-- A sell-out ends with its round.
local period = math.min(call.sold_out_period, round and round.ends_at - gate.now - 1 or LONGEST_SOLD_OUT)
if all_denied or is_outdated or not is_sold_out() then period = 0 end
if period > 0 then
  gate.promised_until = math.max(gate.promised_until, gate.now + period)
  redis.call('HSET', meta_key, 'promised_until', digits(gate.promised_until))
end
return reply {
  epoch = gate.epoch, sequence = gate.sequence, admitted = gate.count, now = gate.now,
  verdicts = verdicts, unpublished = sequences, held_buckets = held_buckets,
  sold_out_period = period, sold_out_for = math.max(gate.promised_until + 1 - gate.now, 0),
}
