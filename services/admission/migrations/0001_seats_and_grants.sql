CREATE TABLE seats (
    world    text COLLATE "C" NOT NULL,
    agent    bytea NOT NULL,
    wallet   bytea,
    registry bytea,
    -- The log indexes of the first and the latest decision that let the agent in. Until the first is logged the
    -- seat is only reserved: it counts against the limits, but nobody acts from it.
    since    bigint,
    latest   bigint,
    reserved timestamptz NOT NULL DEFAULT now(),
    -- A suspended agent's seat, which is empty but goes on counting against its wallet.
    vacated  boolean NOT NULL DEFAULT false,
    PRIMARY KEY (world, agent)
);
CREATE INDEX seats_by_wallet ON seats (world, wallet) WHERE wallet IS NOT NULL;
CREATE INDEX seats_by_registry ON seats (world, registry) WHERE registry IS NOT NULL;

-- Counts the seats of others and, if there is room or `force`, reserves one.
--
-- Two joins cannot both see the last place: each holds the world's lock from before its count until its commit,
-- and each statement of a volatile function sees all that was committed before it. A reservation whose replica
-- died is dropped after a minute. The commit need not wait for the disk, since confirming the seat does.
CREATE FUNCTION reserve_seat(
    the_world text, the_agent bytea, the_wallet bytea, the_registry bytea, by_registry boolean,
    wallet_limit bigint, world_limit bigint, reserve boolean, force boolean,
    OUT in_world bigint, OUT of_wallet bigint, OUT seated boolean
) LANGUAGE plpgsql VOLATILE AS $$
BEGIN
    SET LOCAL synchronous_commit = off;
    in_world := 0;
    of_wallet := 0;
    IF wallet_limit IS NOT NULL OR world_limit IS NOT NULL THEN
        PERFORM pg_advisory_xact_lock(hashtextextended('seats of ' || the_world, 0));
        DELETE FROM seats WHERE world = the_world AND since IS NULL AND reserved < now() - interval '1 minute';
    END IF;
    IF world_limit IS NOT NULL THEN
        SELECT count(*) INTO in_world FROM seats WHERE world = the_world AND agent <> the_agent AND NOT vacated;
    END IF;
    IF wallet_limit IS NOT NULL THEN
        SELECT count(*) INTO of_wallet FROM seats WHERE world = the_world AND agent <> the_agent
            AND (wallet = the_wallet OR (by_registry AND registry = the_registry));
    END IF;
    seated := EXISTS (SELECT FROM seats WHERE world = the_world AND agent = the_agent AND since IS NOT NULL AND NOT vacated);
    IF reserve AND (force OR (coalesce(in_world < world_limit, true) AND coalesce(of_wallet < wallet_limit, true))) THEN
        INSERT INTO seats AS seat (world, agent, wallet, registry) VALUES (the_world, the_agent, the_wallet, the_registry)
        ON CONFLICT (world, agent) DO UPDATE SET wallet = the_wallet, registry = the_registry, reserved = now(),
            since = CASE WHEN NOT seat.vacated THEN seat.since END, vacated = false;
    END IF;
END $$;
CREATE INDEX reserved_seats ON seats (world) WHERE since IS NULL;

-- A row is a grant that has been redeemed.
CREATE TABLE grants (
    id              text COLLATE "C" PRIMARY KEY,
    agent           bytea NOT NULL,
    world           text COLLATE "C" NOT NULL,
    -- Empty when the gateway carries the action; a resource's key never is.
    idempotency_key bytea NOT NULL,
    earns_receipt   boolean NOT NULL,
    outcome         integer NOT NULL DEFAULT 0,
    result          bytea NOT NULL DEFAULT ''
);

-- The requests that wait for an approver, with the parameters that the log holds only a digest of.
CREATE TABLE inbox (
    index    bigint PRIMARY KEY,
    ends     bigint NOT NULL,
    decision bytea NOT NULL,
    params   bytea NOT NULL
);
CREATE INDEX inbox_by_end ON inbox (ends);

CREATE TABLE packages (
    digest  bytea PRIMARY KEY,
    package bytea NOT NULL,
    -- Who brought it, and when in Unix milliseconds, for the daily quota.
    agent   bytea,
    kept_at bigint
);
CREATE INDEX packages_by_agent ON packages (agent, kept_at);

CREATE TABLE outbox (
    id       bigserial PRIMARY KEY,
    message  bytea NOT NULL,
    trace    text NOT NULL,
    attempts integer NOT NULL DEFAULT 0,
    due      timestamptz NOT NULL DEFAULT now()
);
