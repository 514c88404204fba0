-- Those that have begun and not ended.
CREATE TABLE erasures (
    user_id  text COLLATE "C" PRIMARY KEY,
    alias    text COLLATE "C" NOT NULL,
    salt     text        NOT NULL,
    actor    text        NOT NULL,
    begun_at timestamptz NOT NULL
);

CREATE FUNCTION is_alias(user_id text) RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN starts_with(user_id, 'erased-') AND user_id ~ '^erased-[0-9a-f]{32}$';

-- An Idempotency-Key often has the user's id in it.
CREATE FUNCTION erased_key(salt text, key text) RETURNS text LANGUAGE sql STABLE
    RETURN CASE WHEN key = '' THEN '' ELSE encode(sha256(convert_to(salt || key, 'UTF8')), 'hex') END;

CREATE INDEX deliveries_of_user ON deliveries ((payload::json #>> '{data,user_id}'));

-- The topics have nothing from before `cut_before`. A worker that is compacting has until `compacting_until`.
ALTER TABLE ledger ADD cut_before timestamptz NOT NULL DEFAULT '-infinity', ADD compacting_until timestamptz;

CREATE INDEX blocked_users_now ON blocked_users (user_id) WHERE blocked;
