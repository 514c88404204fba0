ALTER TABLE webhooks
    -- The secret before a rotation signs too, for a while.
    ADD old_secret text, ADD old_secret_until timestamptz,
    -- How often in a row the whole receiver has been left alone, and until when.
    ADD backoffs integer NOT NULL DEFAULT 0, ADD backing_off_until timestamptz;

CREATE INDEX deliveries_pending ON deliveries (webhook, queued_at) WHERE state = 'pending';
