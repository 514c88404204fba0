-- Version 0.1.0 reads this column before every write, and does not know which database may write. Under a new name,
-- a process of that version that was left running changes nothing more.
ALTER TABLE ledger RENAME position TO last_position;

-- The newest writer's term in the facts topic before `facts_offset`.
ALTER TABLE ledger ADD facts_term bigint NOT NULL DEFAULT 0;

-- From this offset on, that facts topic has the whole ledger.
ALTER TABLE ledger ADD snapshot_topic uuid, ADD snapshot_offset bigint;

-- A copy of the database must not call the original's receivers.
ALTER TABLE webhooks ADD enabled boolean NOT NULL DEFAULT true;

ALTER TABLE refusals DROP returned_at;
