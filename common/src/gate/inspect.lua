-- Reads a gate's state.
--
-- Returns why the gate is closed, or
-- {epoch, sequence, count, revision, quantity, unpublished, leased, turned_away, now}.
local gate, why = read_gate('open')
if not gate then return why end
return {
  gate.epoch, gate.sequence, gate.count, gate.revision, gate.quantity, redis.call('HLEN', outbox_key) - 1,
  gate.leased, gate.turned_away, gate.now,
}
