CREATE TABLE campaigns (
    id                text COLLATE "C" PRIMARY KEY,
    name              text        NOT NULL,
    access            text        NOT NULL CHECK (access IN ('server', 'users')),
    quantity          bigint      NOT NULL CHECK (quantity > 0),
    per_user_limit    integer     CHECK (per_user_limit > 0),
    admission         text        NOT NULL CHECK (admission IN ('central', 'leased')),
    opens_at          timestamptz NOT NULL,
    closes_at         timestamptz,
    switch            text        NOT NULL CHECK (switch IN ('running', 'paused', 'closed', 'cancelled')),
    metadata          jsonb       NOT NULL,
    terms             jsonb       NOT NULL,
    codes             jsonb       NOT NULL,
    -- How many codes were imported. NULL where codes are generated.
    pooled            bigint,
    -- A digest of the request that created it, to tell a repeat from a clash.
    fingerprint       text        NOT NULL,
    created_at        timestamptz NOT NULL,
    revision          bigint      NOT NULL,
    epoch             bigint      NOT NULL,
    oldest_open_epoch bigint      NOT NULL,
    archived          boolean     NOT NULL,

    issued            bigint      NOT NULL DEFAULT 0,
    refused           bigint      NOT NULL DEFAULT 0,
    changed_at        timestamptz NOT NULL DEFAULT now(),
    gate_doubted      boolean     NOT NULL DEFAULT false,
    rebuilding_until  timestamptz,
    CONSTRAINT campaigns_within_quantity CHECK (issued <= least(quantity, pooled))
);
CREATE INDEX campaigns_revision ON campaigns (revision);
CREATE INDEX campaigns_live ON campaigns (id) WHERE NOT archived;

-- Each arming of a campaign's gate. Ids are revisions, so no two campaigns share one.
CREATE TABLE epochs (
    campaign text COLLATE "C" REFERENCES campaigns,
    id       bigint,
    PRIMARY KEY (campaign, id)
);

CREATE TABLE coupons (
    epoch       bigint           NOT NULL,
    sequence    bigint           NOT NULL,
    issued_at   timestamptz      NOT NULL,
    -- Which of the user's coupons in the campaign this is, from 1.
    slot        integer          NOT NULL,
    campaign    text COLLATE "C" NOT NULL,
    user_id     text COLLATE "C" NOT NULL,
    -- The Idempotency-Key; empty where the limit is one for each user.
    request_key text COLLATE "C" NOT NULL,
    code        text COLLATE "C" NOT NULL,
    -- The newest of its coupon_steps: who locked, redeemed or revoked it. NULL while it is unused.
    last_step   jsonb,
    CONSTRAINT coupons_one_per_ticket PRIMARY KEY (epoch, sequence),
    CONSTRAINT coupons_one_per_holder UNIQUE (user_id, campaign, request_key)
);
CREATE UNIQUE INDEX coupons_one_per_code ON coupons (upper(code));
CREATE UNIQUE INDEX coupons_one_per_slot ON coupons (user_id, campaign, slot) WHERE request_key <> '';

-- Holds every writer to the quantity and the per-user limit. It runs once a statement, where a
-- foreign key or a row trigger would run once a coupon.
CREATE FUNCTION count_coupons() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    batch      record;
    user_limit integer;
BEGIN
    FOR batch IN
        SELECT campaign, count(*) AS coupons, min(slot) AS first_slot, max(slot) AS last_slot,
               bool_or(request_key = '') AS keyless, bool_or(request_key <> '') AS keyed
        FROM inserted GROUP BY campaign
    LOOP
        UPDATE campaigns SET issued = issued + batch.coupons, changed_at = now() WHERE id = batch.campaign
        RETURNING per_user_limit INTO STRICT user_limit;

        IF batch.first_slot < 1 OR batch.last_slot > user_limit
            OR (CASE WHEN user_limit = 1 THEN batch.keyed ELSE batch.keyless END)
        THEN
            RAISE check_violation USING
                MESSAGE = 'a coupon is outside the per-user limit', CONSTRAINT = 'coupons_within_user_limit';
        END IF;
    END LOOP;
    RETURN NULL;
END
$$;
CREATE TRIGGER coupons_count AFTER INSERT ON coupons
    REFERENCING NEW TABLE AS inserted FOR EACH STATEMENT EXECUTE FUNCTION count_coupons();

CREATE TABLE refusals (
    epoch       bigint,
    sequence    bigint,
    user_id     text COLLATE "C",
    request_key text COLLATE "C" NOT NULL,
    campaign    text COLLATE "C" NOT NULL,
    reason      text             NOT NULL,
    detail      text,
    refused_at  timestamptz      NOT NULL,
    -- The gate has yet to get this place back.
    owed        boolean          NOT NULL,
    -- The gate's sequence when it did. A leased block up to there may still name the same holder.
    returned_at bigint,
    PRIMARY KEY (epoch, sequence, user_id)
);
CREATE INDEX refusals_holder ON refusals (user_id, campaign, request_key);
CREATE INDEX refusals_owed ON refusals (campaign) WHERE owed;
