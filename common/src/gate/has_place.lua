-- ARGV  1  a holder
-- Returns why the gate is closed, or 1 if the holder has a place and 0 if not.
local gate, why = read_gate('open')
if not gate then return why end
return redis.call('SISMEMBER', holders_key, ARGV[1])
