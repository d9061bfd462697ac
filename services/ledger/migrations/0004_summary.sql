-- All of this is folded from `entries` in the background, so that no commit pays for it.

-- How many entries the tables below reflect. Each step moves it from the value that it expects.
CREATE TABLE summarized (
    one  boolean PRIMARY KEY DEFAULT true CHECK (one),
    size bigint NOT NULL
);
INSERT INTO summarized (size) VALUES (0);

-- Decisions by the minute, and again by the hour. `period` and `start` are in milliseconds.
CREATE TABLE counts (
    period  bigint NOT NULL,
    start   bigint NOT NULL,
    world   text COLLATE "C" NOT NULL,
    verdict text COLLATE "C" NOT NULL,
    reason  text COLLATE "C" NOT NULL, -- empty for an allow
    shadow  boolean NOT NULL,          -- whether shadow mode let the request through
    count   bigint NOT NULL,
    latest  bigint NOT NULL,
    PRIMARY KEY (period, start, world, verdict, reason, shadow)
);

-- The decisions that are not allows, which may be few and far between in `entries`.
CREATE TABLE stops (
    index   bigint PRIMARY KEY,
    issuer  bytea NOT NULL,
    subject bytea NOT NULL,
    world   text COLLATE "C" NOT NULL,
    verdict text COLLATE "C" NOT NULL,
    reason  text COLLATE "C" NOT NULL,
    shadow  boolean NOT NULL
);
CREATE INDEX stops_by_subject ON stops (subject, index);

-- The disputes that no later entry has settled.
CREATE TABLE disputes (
    index     bigint PRIMARY KEY,
    logged_at bigint NOT NULL,
    subject   bytea NOT NULL,
    receipt   bigint NOT NULL UNIQUE
);
