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
