ALTER TABLE coupons ADD round timestamptz, ADD tier text COLLATE "C",
    -- Its own, from an import or an extension. Otherwise it follows from the campaign's terms.
    ADD expires_at timestamptz;
ALTER TABLE grants ADD tier text COLLATE "C";

-- The coupons of one tier in one round.
CREATE TABLE buckets (
    campaign text COLLATE "C" NOT NULL,
    round    timestamptz,
    tier     text COLLATE "C",
    issued   bigint NOT NULL,
    quantity bigint NOT NULL,
    UNIQUE NULLS NOT DISTINCT (campaign, round, tier),
    CONSTRAINT buckets_within_quantity CHECK (issued <= quantity)
);

-- So that gateways which poll for changes hear of it.
CREATE TABLE deleted_campaigns (
    id       text COLLATE "C" PRIMARY KEY,
    revision bigint NOT NULL
);
CREATE INDEX deleted_campaigns_revision ON deleted_campaigns (revision);

-- Holds every writer to the quantity, the per-user limit, the buckets and the generation. It runs once a
-- statement, where a foreign key or a row trigger would run once a coupon.
CREATE OR REPLACE FUNCTION count_coupons() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    batch          record;
    user_limit     integer;
    its_generation integer;
    rounds         jsonb;
    tiers          jsonb;
BEGIN
    FOR batch IN
        SELECT campaign, count(*) AS coupons, min(slot) AS first_slot, max(slot) AS last_slot,
               bool_or(request_key = '') AS keyless, bool_or(request_key <> '') AS keyed,
               min(generation) AS oldest, max(generation) AS newest
        FROM inserted GROUP BY campaign
    LOOP
        UPDATE campaigns
        SET issued = issued + batch.coupons, changed_at = now(), generation = coalesce(generation, open_generation())
        WHERE id = batch.campaign
        RETURNING per_user_limit, generation, policy -> 'rounds', policy -> 'tiers'
        INTO STRICT user_limit, its_generation, rounds, tiers;

        IF batch.first_slot < 1 OR batch.last_slot > user_limit
            OR (CASE WHEN user_limit = 1 AND rounds IS NULL THEN batch.keyed ELSE batch.keyless END)
        THEN
            RAISE check_violation USING
                MESSAGE = 'a coupon is outside the per-user limit', CONSTRAINT = 'coupons_within_user_limit';
        END IF;

        IF coalesce(rounds, tiers) IS NOT NULL THEN
            INSERT INTO buckets AS counted (campaign, round, tier, issued, quantity)
            SELECT campaign, round, tier, count(*), coalesce(CASE
                WHEN (round IS NULL) <> (rounds IS NULL) THEN 0
                WHEN tier IS NULL THEN (rounds ->> 'quantity')::bigint
                ELSE (SELECT (one ->> 'quantity')::bigint FROM jsonb_array_elements(tiers) one WHERE one ->> 'id' = tier)
            END, 0)
            FROM inserted WHERE campaign = batch.campaign GROUP BY campaign, round, tier
            ON CONFLICT (campaign, round, tier) DO UPDATE SET issued = counted.issued + excluded.issued;
        END IF;

        -- The writer knows no generations, or another has just opened one.
        IF batch.oldest <> its_generation OR batch.newest <> its_generation THEN
            UPDATE coupons SET generation = its_generation
            WHERE (epoch, sequence) IN (SELECT epoch, sequence FROM inserted WHERE campaign = batch.campaign);
        END IF;
    END LOOP;
    RETURN NULL;
END
$$;
