-- Where items are. It never changes.
CREATE TABLE seats (
    inventory text COLLATE "C",
    id        text COLLATE "C",
    -- In the list that defined the inventory.
    place     integer NOT NULL,
    section   text,
    "row"     text,
    number    bigint,
    category  text,
    rank      bigint,
    PRIMARY KEY (inventory, id)
);

-- The request that its seats were chosen for, and the units that have come back from it.
ALTER TABLE holds ADD best json, ADD refunds json;
