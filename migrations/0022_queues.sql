-- Whoever holds a queue's row lock is the only one to change it and its entries.
CREATE TABLE queues (
    id          text COLLATE "C" PRIMARY KEY,
    settings    jsonb       NOT NULL,
    paused      boolean     NOT NULL,
    shuffle_key text        NOT NULL,
    fingerprint text        NOT NULL,
    created_at  timestamptz NOT NULL,
    revision    bigint      NOT NULL,
    cursor      jsonb       NOT NULL
) WITH (fillfactor = 20);

CREATE TABLE queue_entries (
    queue      text COLLATE "C",
    user_id    text COLLATE "C",
    -- From 1. It is the position, unless a shuffle covers it.
    arrival    bigint NOT NULL,
    -- Of its pass.
    expires_at timestamptz,
    PRIMARY KEY (queue, user_id)
);
CREATE INDEX queue_passes ON queue_entries (queue, expires_at) WHERE expires_at IS NOT NULL;
