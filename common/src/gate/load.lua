-- Adds holders from the ledger to a gate that is being rebuilt.
--
-- ARGV  1  the epoch
--       2  how many were loaded before these
--       then the holders and, if the gate has buckets, the bucket of each
-- Returns why it cannot go on, or how many are loaded now.
local epoch, before = tonumber(ARGV[1]), tonumber(ARGV[2])

local gate, why = read_gate('loading')
if not gate then return why end
if gate.epoch ~= epoch then return 'superseded' end
if gate.count ~= before then return 'inconsistent' end

local last_holder = gate.bucketed and 1 + #ARGV / 2 or #ARGV
local holders = { unpack(ARGV, 3, last_holder) }
if gate.bucketed then add_buckets(holders, { unpack(ARGV, last_holder + 1) }) end
return add_holders(gate, holders)
