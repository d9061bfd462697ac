-- Unlogged: after a crash a caller just asks for another, and none can come back to be used twice.
CREATE UNLOGGED TABLE challenges (
    challenge bytea PRIMARY KEY,
    ends      bigint NOT NULL
);

-- A row for each signer and set of announced fields, so that no announcement can displace another's.
CREATE TABLE announcements (
    digest    bytea PRIMARY KEY,
    slug      text COLLATE "C" NOT NULL,
    world_id  text COLLATE "C" NOT NULL,
    category  text COLLATE "C" NOT NULL,
    document  bytea NOT NULL,
    issued_at bigint NOT NULL,
    seen_at   bigint NOT NULL,
    -- Whether it has matched the registry's record, and whether that record was approved.
    verified  boolean NOT NULL,
    approved  boolean NOT NULL
);
CREATE INDEX announcements_by_slug ON announcements (slug);
CREATE INDEX announcements_by_world_id ON announcements (world_id);
CREATE INDEX unverified_announcements ON announcements (seen_at) WHERE NOT verified;
