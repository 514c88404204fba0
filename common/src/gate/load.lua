-- Adds holders from the ledger to a gate that is being rebuilt.
--
-- ARGV  1  the epoch
--       2  how many were loaded before these
--       then the holders
-- Returns why it cannot go on, or how many are loaded now.
local epoch, before = tonumber(ARGV[1]), tonumber(ARGV[2])

local gate, why = read_gate('loading')
if not gate then return why end
if gate.epoch ~= epoch then return 'superseded' end
if gate.count ~= before then return 'inconsistent' end

return add_holders(gate, { unpack(ARGV, 3) })
