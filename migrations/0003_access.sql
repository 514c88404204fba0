CREATE TABLE api_keys (
    id         uuid PRIMARY KEY,
    name       text,
    role       text        NOT NULL CHECK (role IN ('read', 'server', 'admin')),
    -- SHA-256 of the key. The key itself is shown once and stored nowhere.
    digest     text        NOT NULL UNIQUE,
    created_at timestamptz NOT NULL,
    revoked_at timestamptz,
    revision   bigint      NOT NULL
);
CREATE INDEX api_keys_revision ON api_keys (revision);

-- An unblocked user keeps a row, so that gateways polling for changes hear of it.
CREATE TABLE blocked_users (
    user_id  text COLLATE "C" PRIMARY KEY,
    blocked  boolean NOT NULL,
    revision bigint  NOT NULL
);
CREATE INDEX blocked_users_revision ON blocked_users (revision);
