CREATE TABLE webhooks (
    id         uuid PRIMARY KEY,
    url        text        NOT NULL,
    events     text[]      NOT NULL,
    -- Signing needs it in the clear. It never goes to Kafka.
    secret     text        NOT NULL,
    created_at timestamptz NOT NULL
);

CREATE TABLE deliveries (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    webhook     uuid             NOT NULL REFERENCES webhooks ON DELETE CASCADE,
    event_id    text COLLATE "C" NOT NULL,
    event_type  text             NOT NULL,
    payload     text             NOT NULL,
    state       text             NOT NULL DEFAULT 'pending' CHECK (state IN ('pending', 'delivered', 'failed')),
    attempts    jsonb            NOT NULL DEFAULT '[]',
    -- Since it was queued or last resent.
    failures    integer          NOT NULL DEFAULT 0,
    queued_at   timestamptz      NOT NULL DEFAULT now(),
    -- Also the lease of the worker that is sending it.
    next_try_at timestamptz      DEFAULT now(),
    UNIQUE (webhook, event_id)
);
CREATE INDEX deliveries_log ON deliveries (webhook, id);
CREATE INDEX deliveries_due ON deliveries (webhook, next_try_at) WHERE state = 'pending';
CREATE INDEX deliveries_finished ON deliveries (queued_at) WHERE state <> 'pending';
