-- Shared by every gate script: each is this file followed by its own.
--
-- KEYS, all in one Cluster slot:
--   meta     hash    the stamp (epoch, history), phase, sequence, rules, and `returned:<sequence>` marks
--   count    string  places taken
--   holders  set     who has a place
--   outbox   hash    holder -> sequence, until Kafka has the claim
--   by_user  zset    the holders again, in order, where one user may hold several
-- Each collection also holds the empty string, so that a deleted key never looks like an empty one.
local meta_key, count_key, holders_key, outbox_key, by_user_key = unpack(KEYS)

local SENTINEL = ''

-- Lua would write a large number with an exponent.
local function digits(number)
  return string.format('%d', number)
end

-- Redis draws a new one at every start and promotion, which are when it can lose writes.
local function history()
  return string.match(redis.call('INFO', 'replication'), 'master_replid:(%x+)')
end

-- Returns the gate, or nil and why it cannot be believed. `pcall` turns a key of the wrong type
-- into a disagreement, which a rebuild mends.
local function read_gate(wanted_phase)
  local meta = redis.pcall('HMGET', meta_key, 'epoch', 'history', 'phase', 'sequence',
    'revision', 'quantity', 'limit', 'opens_at', 'closes_at', 'switch')
  for field = 1, 10 do
    if not meta[field] then return nil, 'missing' end
  end
  if meta[2] ~= history() then return nil, 'restarted' end
  if meta[3] ~= wanted_phase then return nil, meta[3] == 'loading' and 'loading' or 'inconsistent' end

  local gate = {
    epoch = tonumber(meta[1]), sequence = tonumber(meta[4]), count = tonumber(redis.pcall('GET', count_key)),
    revision = tonumber(meta[5]), quantity = tonumber(meta[6]), limit = tonumber(meta[7]),
    opens_at = tonumber(meta[8]), closes_at = tonumber(meta[9]), switch = meta[10],
  }
  gate.keyed = gate.limit ~= 1
  if not gate.count
    or redis.pcall('SCARD', holders_key) ~= gate.count + 1
    or redis.pcall('ZCARD', by_user_key) ~= (gate.keyed and gate.count or 0) + 1
    or redis.pcall('HEXISTS', outbox_key, SENTINEL) ~= 1 then
    return nil, 'inconsistent'
  end
  return gate
end

-- Stores the six rules that start at ARGV[first]. A limit or a time of 0 means none.
local function write_rules(first)
  redis.call('HSET', meta_key, 'revision', ARGV[first], 'quantity', ARGV[first + 1], 'limit', ARGV[first + 2],
    'opens_at', ARGV[first + 3], 'closes_at', ARGV[first + 4], 'switch', ARGV[first + 5])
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

-- The range of `by_user` that is one user's: a holder is the user, byte 31 and the request key.
local function user_range(user)
  return '[' .. user .. '\31', '(' .. user .. '\32'
end
