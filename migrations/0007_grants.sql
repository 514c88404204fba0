-- A set of users, sorted and cut into pages. It is named by its digest, so no row here ever changes.
CREATE TABLE audiences (
    digest   text COLLATE "C",
    page     integer,
    user_ids text[] COLLATE "C" NOT NULL,
    PRIMARY KEY (digest, page)
);
ALTER TABLE audiences ALTER user_ids SET STORAGE EXTERNAL;

CREATE TABLE grants (
    campaign    text COLLATE "C" REFERENCES campaigns,
    id          text COLLATE "C",
    audience    text COLLATE "C" NOT NULL,
    total       bigint           NOT NULL,
    repeated    bigint           NOT NULL,
    cancelled   boolean          NOT NULL,
    created_at  timestamptz      NOT NULL,
    finished_at timestamptz,
    -- Workers leave a job alone until then. Safety does not rest on it.
    taken_until timestamptz,
    PRIMARY KEY (campaign, id)
);
CREATE INDEX grants_unfinished ON grants (campaign, created_at) WHERE finished_at IS NULL;

CREATE TABLE grant_pages (
    campaign text COLLATE "C",
    grant_id text COLLATE "C",
    page     integer,
    begun_at timestamptz NOT NULL,
    -- A letter for each user of the audience's page.
    marks    text        NOT NULL,
    done     boolean     NOT NULL,
    granted  integer     NOT NULL,
    skipped  integer     NOT NULL,
    PRIMARY KEY (campaign, grant_id, page)
);
