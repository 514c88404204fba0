-- Shared by every gate script: each is this file followed by its own.
--
-- KEYS, all in one Cluster slot:
--   meta     hash    the stamp (epoch, history), phase, sequence, rules, leased blocks, how many were turned away,
--                    until when it stays sold out (`promised_until`), `returned:<sequence>` marks,
--                    `twins:<holder>`, how many more tickets than one a holder has had from blocks, and
--                    `taken:<bucket>`, the places taken from a tier in a round
--   count    string  places taken
--   holders  set     who has a place
--   outbox   hash    a batch's first sequence -> its winners, one a line, until Kafka has them. Byte 30 and
--                    its bucket follow a winner who has one.
--   by_user  zset    the holders again, in order, where one user may hold several
--   buckets  hash    a holder -> its bucket, where there are rounds or tiers
-- Each other collection also holds the empty string, so that a deleted key never looks like an empty one.
local meta_key, count_key, holders_key, outbox_key, by_user_key, buckets_key = unpack(KEYS)

-- The fields of `meta` that are a campaign's rules, all that a gate reads, and what stands for one that is missing.
local RULES = { 'revision', 'quantity', 'limit', 'opens_at', 'closes_at', 'switch', 'buckets' }
local FIELDS = { 'epoch', 'history', 'phase', 'sequence', 'blocks', 'turned_away', 'promised_until', unpack(RULES) }
local DEFAULTS = { buckets = 'none' }

local SENTINEL = ''
-- In milliseconds: the longest that a gateway may keep a block, and the longest sold-out period that it asks for.
local ABANDONED_AFTER, LONGEST_SOLD_OUT = 4000, 1000

-- Lua would write a large number with an exponent.
local function digits(number)
  return string.format('%d', number)
end

-- Redis would drop a table's names, so they go in a list with their values.
local function reply(fields)
  local list = {}
  for name, value in pairs(fields) do
    list[#list + 1], list[#list + 2] = name, value
  end
  return list
end

-- Redis draws a new one at every start and promotion, which are when it can lose writes.
local function history()
  return string.match(redis.call('INFO', 'replication'), 'master_replid:(%x+)')
end

local function now_in_millis()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

-- Returns the gate, or nil and why it cannot be believed. `pcall` turns a key of the wrong type
-- into a disagreement, which a rebuild mends.
local function read_gate(wanted_phase)
  local meta, gate = redis.pcall('HMGET', meta_key, unpack(FIELDS)), { leased = 0 }
  for index, name in ipairs(FIELDS) do
    local value = meta[index] or DEFAULTS[name]
    if not value then return nil, 'missing' end
    gate[name] = name ~= 'history' and tonumber(value) or value
  end
  if gate.history ~= history() then return nil, 'restarted' end
  if gate.phase ~= wanted_phase then return nil, gate.phase == 'loading' and 'loading' or 'inconsistent' end

  gate.count, gate.blocks = tonumber(redis.pcall('GET', count_key)), cjson.decode(gate.blocks)
  gate.keyed, gate.bucketed = gate.limit ~= 1 or gate.buckets == 'rounds', gate.buckets ~= 'none'
  gate.now = now_in_millis()
  if not gate.count
    or redis.pcall('SCARD', holders_key) ~= gate.count + 1
    or redis.pcall('ZCARD', by_user_key) ~= (gate.keyed and gate.count or 0) + 1
    or (gate.bucketed and redis.pcall('HLEN', buckets_key) ~= gate.count)
    or redis.pcall('HEXISTS', outbox_key, SENTINEL) ~= 1 then
    return nil, 'inconsistent'
  end
  -- Nobody knows who won the places of a block that was not returned, until a rebuild reads them from Kafka.
  for _, block in pairs(gate.blocks) do
    -- A clock that stepped back must not put that off.
    local age = gate.now - (block.deadline - ABANDONED_AFTER)
    if math.abs(age) >= ABANDONED_AFTER then return nil, 'abandoned' end
    gate.leased = gate.leased + block.size
  end
  return gate
end

local function write_rules(rules)
  for _, name in ipairs(RULES) do
    local value = rules[name]
    redis.call('HSET', meta_key, name, type(value) == 'number' and digits(value) or value)
  end
end

-- Like `read_gate`, for a caller who passes what it knows, as JSON with these fields:
--   epoch  the newest
--   floor  the highest sequence that it has seen in that epoch
--   rules  kept if they are newer
--   rules_epoch  theirs. Within an epoch, a campaign's definition stands.
local function enter_gate(call)
  local rules = call.rules
  local gate, why = read_gate('open')
  if not gate then return nil, why end
  if gate.epoch < call.epoch then return nil, 'superseded' end
  if gate.epoch == call.epoch and gate.sequence < call.floor then
    redis.call('HSET', meta_key, 'phase', 'rewound')
    return nil, 'inconsistent'
  end
  if gate.promised_until > gate.now + LONGEST_SOLD_OUT then
    -- The clock has stepped back. Gateways time those periods themselves, so none lasts longer than this.
    gate.promised_until = gate.now + LONGEST_SOLD_OUT
    redis.call('HSET', meta_key, 'promised_until', digits(gate.promised_until))
  end
  -- The end follows from `valid_until` and a zone's rules, so an upgrade can move it within a revision.
  local is_known = rules.revision == gate.revision and rules.closes_at == gate.closes_at
  if rules.revision < gate.revision or is_known then return gate end
  write_rules(rules)
  return read_gate('open')
end

local function denial_for_all(gate)
  if gate.switch == 'cancelled' or gate.switch == 'closed' then return gate.switch end
  if gate.closes_at > 0 and gate.now >= gate.closes_at then return 'closed' end
  if gate.switch == 'paused' then return 'paused' end
  if gate.now < gate.opens_at then return 'not_open' end
end

-- How many places may be given now. During a sold-out period, gateways say so without asking.
local function room_in(gate)
  if gate.now <= gate.promised_until then return 0 end
  return gate.quantity - gate.count - gate.leased
end

-- The sequence of a holder's place, if Kafka may not have it. The outbox is read once, and only if needed.
local unpublished
local function unpublished_sequence(holder)
  if not unpublished then
    unpublished = {}
    local entries = redis.call('HGETALL', outbox_key)
    for index = 1, #entries, 2 do
      local sequence = tonumber(entries[index])
      for winner in string.gmatch(entries[index + 1], '([^\n\30]+)[^\n]*') do
        -- One who was refused and came again is there twice.
        unpublished[winner], sequence = math.max(unpublished[winner] or 0, sequence), sequence + 1
      end
    end
  end
  return unpublished[holder]
end

-- Gives a place to each of these holders, none of whom has one.
local function add_holders(gate, holders)
  redis.call('SADD', holders_key, unpack(holders))
  if gate.keyed then
    local members = {}
    for index, holder in ipairs(holders) do
      members[2 * index - 1], members[2 * index] = '0', holder
    end
    redis.call('ZADD', by_user_key, unpack(members))
  end
  return redis.call('INCRBY', count_key, #holders)
end

-- Notes the bucket of each holder that was just added.
local function add_buckets(holders, buckets)
  local pairs_of_them, counts = {}, {}
  for index, bucket in ipairs(buckets) do
    pairs_of_them[2 * index - 1], pairs_of_them[2 * index] = holders[index], bucket
    counts[bucket] = (counts[bucket] or 0) + 1
  end
  redis.call('HSET', buckets_key, unpack(pairs_of_them))
  for bucket, count in pairs(counts) do redis.call('HINCRBY', meta_key, 'taken:' .. bucket, count) end
end

-- Puts winners in the outbox under the next sequences. Returns the last of those.
local function add_to_outbox(gate, holders, buckets)
  local lines = gate.bucketed and {} or holders
  for index, bucket in ipairs(buckets) do lines[index] = holders[index] .. '\30' .. bucket end
  redis.call('HSET', outbox_key, digits(gate.sequence + 1), table.concat(lines, '\n'))
  return redis.call('HINCRBY', meta_key, 'sequence', #holders)
end

-- The range of `by_user` that is one user's: a holder is the user, byte 31 and the request key.
local function user_range(user)
  return '[' .. user .. '\31', '(' .. user .. '\32'
end
