-- Whoever holds an inventory's row lock is the only one to change its items and holds.
CREATE TABLE inventories (
    id          text COLLATE "C" PRIMARY KEY,
    rules       jsonb       NOT NULL,
    paused      boolean     NOT NULL,
    item_count  bigint      NOT NULL,
    fingerprint text        NOT NULL,
    created_at  timestamptz NOT NULL,
    -- Of its creation, for gateways that poll for new inventories.
    revision    bigint      NOT NULL,
    -- Rises with every change to an item.
    version     bigint      NOT NULL
);
CREATE INDEX inventories_revision ON inventories (revision);

CREATE TABLE items (
    inventory text COLLATE "C",
    id        text COLLATE "C",
    quantity  bigint NOT NULL,
    held      bigint NOT NULL,
    sold      bigint NOT NULL,
    -- The inventory's version when this last changed; 0 until it does.
    version   bigint NOT NULL,
    PRIMARY KEY (inventory, id),
    CONSTRAINT items_within_quantity CHECK (held >= 0 AND sold >= 0 AND held + sold <= quantity)
);
CREATE INDEX items_changed ON items (inventory, version) WHERE version > 0;

CREATE TABLE holds (
    id             text COLLATE "C" PRIMARY KEY,
    created_at     timestamptz      NOT NULL,
    expires_at     timestamptz,
    inventory      text COLLATE "C" NOT NULL,
    user_id        text COLLATE "C" NOT NULL,
    request_key    text COLLATE "C" NOT NULL,
    order_id       text COLLATE "C",
    state          text             NOT NULL CHECK (state IN ('held', 'confirmed', 'released', 'expired', 'refunded')),
    items          json             NOT NULL,
    extension_keys json             NOT NULL
);
CREATE INDEX holds_of_user ON holds (user_id, inventory, state);
CREATE INDEX holds_of_order ON holds (order_id, inventory) WHERE order_id IS NOT NULL;
CREATE INDEX holds_live ON holds (expires_at, inventory) WHERE state = 'held';
CREATE UNIQUE INDEX holds_one_per_key ON holds (request_key, user_id, inventory) WHERE request_key <> '';
