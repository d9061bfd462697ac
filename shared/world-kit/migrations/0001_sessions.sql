CREATE TABLE sessions (
    id       bigserial PRIMARY KEY,
    agent    bytea NOT NULL,
    open     boolean NOT NULL,
    -- Goes up with every change, so that of two replicas that change a session at once, one fails.
    version  bigint NOT NULL,
    -- The log index of the latest decision that let the agent in.
    joined   bigint NOT NULL,
    -- Unix milliseconds. Both move on by the length of an outage, which is not the agent's to pay for.
    started  bigint NOT NULL,
    last_act bigint NOT NULL,
    -- A bit for each of the latest turns, set if it timed out.
    timeouts integer NOT NULL,
    state    bytea NOT NULL,
    -- What it ended with, for a repeated `Leave`.
    receipts bytea[] NOT NULL
);
CREATE UNIQUE INDEX one_open_session ON sessions (agent) WHERE open;
CREATE INDEX sessions_by_agent ON sessions (agent, id);

CREATE TABLE results (
    agent      bytea NOT NULL,
    request_id bytea NOT NULL,
    result     bytea NOT NULL,
    PRIMARY KEY (agent, request_id)
);

CREATE TABLE events (
    sequence  bigint PRIMARY KEY,
    recipient bytea,
    document  bytea NOT NULL
);

-- The row's lock is held from numbering an event to its commit, so readers never see a later one first.
CREATE TABLE event_count (count bigint NOT NULL);
INSERT INTO event_count VALUES (0);

-- When any replica of the world was last known to be up.
CREATE TABLE pulse (at timestamptz NOT NULL);
INSERT INTO pulse VALUES (now());

CREATE TABLE outbox (
    id       bigserial PRIMARY KEY,
    message  bytea NOT NULL,
    trace    text NOT NULL,
    attempts integer NOT NULL DEFAULT 0,
    due      timestamptz NOT NULL DEFAULT now()
);
