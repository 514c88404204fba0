-- NULL until it has a draw, or somebody waits.
ALTER TABLE inventories ADD list jsonb;

CREATE TABLE waiting (
    inventory text COLLATE "C",
    user_id   text COLLATE "C",
    -- NULL until its draw.
    position  bigint,
    joined_at timestamptz NOT NULL,
    wish      json        NOT NULL,
    -- Its rows in `wishes`, as pairs of a need and its units.
    needs     json        NOT NULL,
    entry_id  uuid,
    -- Its offer.
    hold_id   text COLLATE "C",
    PRIMARY KEY (inventory, user_id)
);

-- Those who have no offer yet, by what they need, so that freed stock finds them without a look at the others.
CREATE TABLE wishes (
    inventory text COLLATE "C",
    -- An item or, after byte 1, a request for the best seats.
    need      text COLLATE "C",
    position  bigint,
    units     bigint           NOT NULL,
    user_id   text COLLATE "C" NOT NULL,
    PRIMARY KEY (inventory, need, position)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);

CREATE VIEW unmet_wishes AS
SELECT inventory, (pair ->> 0) COLLATE "C" AS need, position, (pair ->> 1)::bigint AS units, user_id
FROM waiting, json_array_elements(needs) pair WHERE position IS NOT NULL AND hold_id IS NULL;
