-- ARGV  holders
-- Returns why the gate is closed, or for each holder 1 if it has a place and 0 if not.
local gate, why = read_gate('open')
if not gate then return why end
return redis.call('SMISMEMBER', holders_key, unpack(ARGV))
