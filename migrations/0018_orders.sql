CREATE TABLE orders (
    id   text COLLATE "C" PRIMARY KEY,
    -- Its lines, its coupons with their shares, and its refunds.
    body json NOT NULL,
    user_id text COLLATE "C" NOT NULL
) WITH (fillfactor = 70);
CREATE INDEX orders_of_user ON orders (user_id);

-- The orders that went through the routes of a single coupon. Only a step of the others has a version.
CREATE INDEX coupon_steps_by_order ON coupon_steps ((step ->> 'order_id' COLLATE "C"))
    WHERE step ? 'order_id' AND NOT step ? 'version';

-- A day begins on a quarter of an hour in every zone.
CREATE FUNCTION quarter_of(instant timestamptz) RETURNS timestamptz LANGUAGE sql IMMUTABLE
    RETURN date_bin('15 minutes', instant, timestamptz '1970-01-01Z');

-- What checkout did in a quarter of an hour. A refund counts when it is made. Sums of money can outgrow a bigint.
CREATE TABLE spending (
    campaign text COLLATE "C",
    currency text COLLATE "C",
    quarter  timestamptz,
    redeemed bigint  NOT NULL,
    refunded bigint  NOT NULL,
    discount numeric NOT NULL,
    PRIMARY KEY (campaign, currency, quarter)
);

-- Locks by when they lapse. A lock that ends sooner is subtracted at the same instant.
CREATE TABLE lock_ends (
    campaign text COLLATE "C",
    at       timestamptz,
    currency text COLLATE "C",
    coupons  bigint  NOT NULL,
    discount numeric NOT NULL,
    PRIMARY KEY (campaign, at, currency)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);

-- The sums of those two tables, so that a budget is judged without reading them.
CREATE TABLE balances (
    campaign        text COLLATE "C",
    currency        text COLLATE "C",
    redeemed        bigint  NOT NULL,
    discount        numeric NOT NULL,
    locked          bigint  NOT NULL,
    locked_discount numeric NOT NULL,
    PRIMARY KEY (campaign, currency)
) WITH (fillfactor = 20);

-- Coupons by when they were issued. An import's are counted in `imports`, or it would change past days.
CREATE TABLE issuing (
    campaign text COLLATE "C",
    quarter  timestamptz,
    issued   bigint NOT NULL,
    PRIMARY KEY (campaign, quarter)
);

CREATE FUNCTION count_issuing() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO issuing AS counted
    SELECT campaign, quarter_of(issued_at), count(*) FROM inserted GROUP BY 1, 2
    HAVING (SELECT codes ->> 'source' FROM campaigns WHERE id = campaign) IS DISTINCT FROM 'import'
    ON CONFLICT (campaign, quarter) DO UPDATE SET issued = counted.issued + excluded.issued;
    RETURN NULL;
END
$$;
CREATE TRIGGER coupons_count_issuing AFTER INSERT ON coupons
    REFERENCING NEW TABLE AS inserted FOR EACH STATEMENT EXECUTE FUNCTION count_issuing();

-- What `spending` and the live part of `lock_ends` should hold for a campaign, by its coupons' histories.
CREATE FUNCTION counted_spending(id text) RETURNS SETOF spending LANGUAGE sql STABLE AS $$
    SELECT $1, step ->> 'currency', quarter_of((step ->> 'at')::timestamptz),
           count(*) FILTER (WHERE step ->> 'action' = 'redeemed'), count(*) FILTER (WHERE step ->> 'action' = 'refunded'),
           sum(coalesce(step ->> 'returned', step ->> 'discount')::bigint
               * CASE step ->> 'action' WHEN 'redeemed' THEN 1 ELSE -1 END)
    FROM epochs JOIN coupons ON epoch = epochs.id JOIN coupon_steps USING (code)
    WHERE epochs.campaign = $1 AND last_step IS NOT NULL AND step ? 'discount' AND step ->> 'action' <> 'locked'
    GROUP BY 2, 3
$$;
CREATE FUNCTION counted_lock_ends(id text) RETURNS SETOF lock_ends LANGUAGE sql STABLE AS $$
    SELECT $1, (last_step ->> 'locked_until')::timestamptz, last_step ->> 'currency',
           count(*), sum((last_step ->> 'discount')::bigint)
    FROM epochs JOIN coupons ON epoch = epochs.id
    WHERE epochs.campaign = $1 AND (last_step ->> 'locked_until')::timestamptz > now()
    GROUP BY 2, 3
$$;
CREATE FUNCTION counted_balances(id text) RETURNS SETOF balances LANGUAGE sql STABLE AS $$
    SELECT campaign, currency, sum(redeemed)::bigint, sum(discount), sum(locked)::bigint, sum(locked_discount)
    FROM (SELECT campaign, currency, redeemed - refunded AS redeemed, discount, 0 AS locked, 0 AS locked_discount FROM spending
          UNION ALL SELECT campaign, currency, 0, 0, coupons, discount FROM lock_ends) both_tables
    WHERE campaign = $1 GROUP BY 1, 2
$$;

-- Mends a campaign whose counts were changed by hand.
CREATE FUNCTION recount_spending(id text) RETURNS void LANGUAGE sql AS $$
    LOCK spending, lock_ends, balances IN EXCLUSIVE MODE;
    DELETE FROM spending WHERE campaign = $1;
    DELETE FROM lock_ends WHERE campaign = $1;
    DELETE FROM balances WHERE campaign = $1;
    INSERT INTO spending SELECT * FROM counted_spending($1);
    INSERT INTO lock_ends SELECT * FROM counted_lock_ends($1);
    INSERT INTO balances SELECT * FROM counted_balances($1);
$$;

INSERT INTO issuing SELECT campaign, quarter_of(issued_at), count(*) FROM coupons GROUP BY 1, 2;
SELECT recount_spending(campaign) FROM coupons WHERE last_step IS NOT NULL GROUP BY campaign;
