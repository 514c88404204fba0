-- Reads part of the outbox, together with the epoch that it belongs to.
--
-- ARGV  1  a scan cursor, '0' at first
-- Returns why the gate is closed, or {epoch, the next cursor, {first sequence, winners, ...}}.
local gate, why = read_gate('open')
if not gate then return why end
local scan = redis.call('HSCAN', outbox_key, ARGV[1], 'COUNT', 20)
return { gate.epoch, scan[1], scan[2] }
