-- Opens a loaded gate.
--
-- ARGV  1  the call, as for `enter_gate`, and with `issued`: how many coupons the ledger has
-- Returns why it cannot open, or 0.
local call = cjson.decode(ARGV[1])

local gate, why = read_gate('loading')
if not gate then return why end
if gate.epoch ~= call.epoch then return 'superseded' end
if gate.count ~= call.issued then return 'inconsistent' end

write_rules(call.rules)
redis.call('HSET', meta_key, 'phase', 'open')
return 0
