-- The ledger's own bookkeeping: facts on their way to Kafka, and how far the claims topic is settled.

CREATE TABLE ledger (
    only_row     boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    namespace    text   NOT NULL,
    -- The number of the last outbox entry that was given one. The facts topic never has a higher one,
    -- unless this database was restored from a backup.
    position     bigint NOT NULL DEFAULT 0,
    -- Everything in that topic before this offset is known here.
    facts_topic  uuid,
    facts_offset bigint NOT NULL DEFAULT 0
);

CREATE TABLE outbox (
    id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    entry    uuid    NOT NULL,
    position bigint,
    bytes    integer NOT NULL,
    facts    text    NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
CREATE INDEX outbox_numbered ON outbox (position) WHERE position IS NOT NULL;
-- An entry lives for a moment, so compressing it costs more than it saves.
ALTER TABLE outbox ALTER facts SET STORAGE EXTERNAL;

-- Keyed by Kafka's topic id, so that a recreated topic starts from its beginning.
CREATE TABLE offsets (
    topic     uuid,
    partition integer,
    next      bigint NOT NULL,
    PRIMARY KEY (topic, partition)
);

CREATE TABLE dead_letters (
    id             uuid PRIMARY KEY,
    partition      integer     NOT NULL,
    "offset"       bigint      NOT NULL,
    reason         text        NOT NULL,
    payload_base64 text        NOT NULL,
    state          text        NOT NULL CHECK (state IN ('new', 'parked', 'retried')),
    found_at       timestamptz NOT NULL
);
CREATE INDEX dead_letters_new ON dead_letters (id) WHERE state = 'new';
CREATE INDEX dead_letters_in_order ON dead_letters (found_at, id);

CREATE TABLE revision (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    latest   bigint NOT NULL
);
INSERT INTO revision (latest) VALUES (0);

-- The row lock makes revisions commit in order, so gateways can poll for "newer than".
-- The clock keeps a restored database from drawing one twice.
CREATE FUNCTION next_revision() RETURNS bigint LANGUAGE sql AS $$
    UPDATE revision
    SET latest = greatest(latest + 1, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint)
    RETURNING latest
$$;
