-- Opens a loaded gate.
--
-- ARGV  1    the epoch
--       2    how many coupons the ledger has
--       3-8  the rules
-- Returns why it cannot open, or 0.
local epoch, issued = tonumber(ARGV[1]), tonumber(ARGV[2])

local gate, why = read_gate('loading')
if not gate then return why end
if gate.epoch ~= epoch then return 'superseded' end
if gate.count ~= issued then return 'inconsistent' end

write_rules(3)
redis.call('HSET', meta_key, 'phase', 'open')
return 0
