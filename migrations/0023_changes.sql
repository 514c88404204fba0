ALTER TABLE api_keys DROP CONSTRAINT api_keys_role_check,
    ADD CONSTRAINT api_keys_role_check CHECK (role IN ('read', 'support', 'server', 'admin'));

CREATE TABLE changes (
    at         timestamptz,
    id         uuid,
    actor      text COLLATE "C" NOT NULL,
    actor_name text,
    action     text COLLATE "C" NOT NULL,
    subject    text COLLATE "C" NOT NULL,
    before     jsonb,
    after      jsonb,
    PRIMARY KEY (at, id)
);
CREATE INDEX changes_by_actor ON changes (actor, at, id);
CREATE INDEX changes_by_subject ON changes (subject, at, id);
CREATE INDEX changes_erasures ON changes (at) WHERE action = 'user.erased';
