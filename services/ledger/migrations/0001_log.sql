-- The log's size and root. Every commit moves it from the value that the writer expects, so two writers cannot fork.
CREATE TABLE head (
    one  boolean PRIMARY KEY DEFAULT true CHECK (one),
    size bigint NOT NULL,
    root bytea NOT NULL
);
INSERT INTO head (size, root) VALUES (0, sha256(''));

-- Only `document` is under the tree. `logged_at` is the ledger's own word, and the rest is copied out for queries.
CREATE TABLE entries (
    index      bigint PRIMARY KEY,
    logged_at  bigint NOT NULL,
    topic      smallint NOT NULL,
    unique_key bytea NOT NULL CONSTRAINT logged_once UNIQUE,
    issuer     bytea NOT NULL,
    subject    bytea,
    world      text COLLATE "C",
    category   text COLLATE "C", -- receipts only
    verdict    text COLLATE "C", -- decisions only
    document   bytea NOT NULL
);
CREATE INDEX entries_by_subject ON entries (subject, index) WHERE subject IS NOT NULL;
CREATE INDEX decisions_by_world ON entries (world, index) WHERE verdict IS NOT NULL;
CREATE INDEX directory_entries ON entries (index) WHERE topic = 1;

-- Each full run of 256 leaf hashes, and the root over it. All that is above them is kept in memory.
CREATE TABLE tiles (
    number bigint PRIMARY KEY,
    root   bytea NOT NULL,
    leaves bytea NOT NULL
);
ALTER TABLE tiles ALTER leaves SET STORAGE EXTERNAL;
