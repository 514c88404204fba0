ALTER TABLE outbox ADD queued_at timestamptz NOT NULL DEFAULT clock_timestamp();

-- When a worker last gave a sign of life.
CREATE TABLE heartbeat (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    at       timestamptz NOT NULL
);
