-- A shared code names one campaign until that is closed or cancelled.
CREATE UNIQUE INDEX campaigns_one_per_code ON campaigns (loose_code(codes ->> 'code'))
    WHERE codes ? 'code' AND switch IN ('running', 'paused');
CREATE INDEX campaigns_by_code ON campaigns (loose_code(codes ->> 'code'), created_at) WHERE codes ? 'code';

-- The Idempotency-Keys of the last requests that generated codes.
ALTER TABLE campaigns ADD generation_keys jsonb;

CREATE INDEX pool_codes_by_loose_code ON pool_codes (loose_code(code)) WHERE code ~ '[^0-9A-Za-z]';

CREATE TABLE imports (
    campaign   text COLLATE "C",
    id         text COLLATE "C",
    -- Of its rows, to tell a repeat from a clash.
    digest     text        NOT NULL,
    -- How many rows met each end.
    reasons    jsonb       NOT NULL,
    created_at timestamptz NOT NULL,
    PRIMARY KEY (campaign, id)
);

CREATE TABLE import_pages (
    campaign text COLLATE "C",
    import   text COLLATE "C",
    page     integer,
    -- What became of each row: an outcome with its codes, and so on.
    results  text NOT NULL,
    PRIMARY KEY (campaign, import, page)
);
ALTER TABLE import_pages ALTER results SET STORAGE EXTERNAL;
