-- An index that begins with the user puts each new coupon on a random page of all history. With a generation in
-- front, a drop touches only the newest part. All of a campaign's coupons share one, so each is as unique as before.

-- Counted from 0, without gaps. NULL until the campaign's first coupon.
ALTER TABLE campaigns ADD generation integer;
UPDATE campaigns SET generation = 0 WHERE issued > 0;
CREATE INDEX campaigns_generation ON campaigns (generation);

ALTER TABLE coupons ADD generation integer NOT NULL DEFAULT 0,
    DROP CONSTRAINT coupons_one_per_holder,
    ADD CONSTRAINT coupons_one_per_holder UNIQUE (generation, user_id, campaign, request_key);
DROP INDEX coupons_one_per_slot;
CREATE UNIQUE INDEX coupons_one_per_slot ON coupons (generation, user_id, campaign, slot) WHERE request_key <> '';

-- For a campaign's first coupon. Half a million keep an index's newest part within the default shared_buffers.
CREATE FUNCTION open_generation() RETURNS integer LANGUAGE sql STABLE AS $$
    SELECT coalesce(max(generation) + (sum(issued) >= 500000)::integer, 0)
    FROM campaigns WHERE generation = (SELECT max(generation) FROM campaigns)
$$;

-- Holds every writer to the quantity, the per-user limit and the generation. It runs once a statement, where a
-- foreign key or a row trigger would run once a coupon.
CREATE OR REPLACE FUNCTION count_coupons() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    batch          record;
    user_limit     integer;
    its_generation integer;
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
        RETURNING per_user_limit, generation INTO STRICT user_limit, its_generation;

        IF batch.first_slot < 1 OR batch.last_slot > user_limit
            OR (CASE WHEN user_limit = 1 THEN batch.keyed ELSE batch.keyless END)
        THEN
            RAISE check_violation USING
                MESSAGE = 'a coupon is outside the per-user limit', CONSTRAINT = 'coupons_within_user_limit';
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
