-- Returns why the gate is closed, or its state.
local gate, why = read_gate('open')
if not gate then return why end
return reply {
  epoch = gate.epoch, sequence = gate.sequence, admitted = gate.count, revision = gate.revision,
  quantity = gate.quantity, unpublished = redis.call('HLEN', outbox_key) - 1, leased = gate.leased,
  turned_away = gate.turned_away, now = gate.now,
}
