-- A coupon's history. Two writers cannot both take the next number, so it is never spent twice.
CREATE TABLE coupon_steps (
    code   text COLLATE "C",
    number integer,
    step   jsonb NOT NULL,
    PRIMARY KEY (code, number)
);

-- Imported codes. A campaign's nth coupon gets the code at position n, so no row here ever changes.
CREATE TABLE pool_codes (
    position bigint           NOT NULL,
    campaign text COLLATE "C" NOT NULL,
    code     text COLLATE "C" NOT NULL,
    PRIMARY KEY (campaign, position)
);
CREATE UNIQUE INDEX pool_codes_one_per_code ON pool_codes (upper(code));
