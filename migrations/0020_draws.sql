-- Whoever holds the row lock of a draw's campaign or inventory is the only one to change it.
CREATE TABLE draws (
    id             bigint PRIMARY KEY,
    subject        text COLLATE "C" NOT NULL UNIQUE,
    state          text   NOT NULL,
    seed           text   NOT NULL,
    -- Makes an entry's id of its user's.
    entry_key      text   NOT NULL,
    entries        bigint NOT NULL,
    entries_digest text,
    public_number  text,
    is_ranked      boolean NOT NULL,
    -- How far down the ranking it has gone.
    reached        bigint NOT NULL
);

CREATE TABLE draw_entries (
    draw    bigint,
    id      uuid,
    user_id text COLLATE "C" NOT NULL,
    outcome text CHECK (outcome IN ('won', 'passed_over')),
    PRIMARY KEY (draw, id)
);

-- The ranking, 5,000 to a page.
CREATE TABLE draw_ranks (
    draw    bigint,
    page    bigint,
    entries uuid[] NOT NULL,
    PRIMARY KEY (draw, page)
);
ALTER TABLE draw_ranks ALTER entries SET STORAGE EXTERNAL;

ALTER TABLE campaigns ADD first_entry_at timestamptz;

CREATE FUNCTION entry_id(entry_key text, user_id text) RETURNS uuid LANGUAGE sql STABLE
    RETURN encode(substr(sha256(convert_to(entry_key || user_id, 'UTF8')), 1, 16), 'hex')::uuid;
