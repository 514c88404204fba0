-- A campaign's policy is one value, so a new rule needs no column. Those that constraints or queries use follow from it.
ALTER TABLE campaigns ADD policy jsonb,
    -- While Kafka may lack the change that raised its stock, the gate gives no more than this.
    ADD relayed_stock bigint;

CREATE FUNCTION pg_temp.rfc3339(instant timestamptz) RETURNS text LANGUAGE sql AS $$
    SELECT regexp_replace(to_char(instant AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'), '(\.000)?000Z', 'Z')
$$;
UPDATE campaigns SET policy = jsonb_build_object(
    'access', access, 'quantity', quantity, 'per_user_limit', per_user_limit, 'admission', admission,
    'opens_at', pg_temp.rfc3339(opens_at), 'closes_at', pg_temp.rfc3339(closes_at));
DROP FUNCTION pg_temp.rfc3339;

ALTER TABLE campaigns ALTER policy SET NOT NULL,
    DROP access, DROP quantity, DROP per_user_limit, DROP admission, DROP opens_at, DROP closes_at;
ALTER TABLE campaigns
    ADD access         text    NOT NULL GENERATED ALWAYS AS (policy ->> 'access') STORED,
    ADD quantity       bigint  NOT NULL GENERATED ALWAYS AS ((policy ->> 'quantity')::bigint) STORED,
    ADD per_user_limit integer GENERATED ALWAYS AS ((policy ->> 'per_user_limit')::integer) STORED,
    ADD CONSTRAINT campaigns_within_quantity CHECK (issued <= least(quantity, pooled));
