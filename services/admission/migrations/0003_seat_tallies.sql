-- How many seats count against a world's limit (`registry` is empty) and against each registry's within it.
-- A number is the sum of its rows, of which there are about as many as writers have ever met on it.
CREATE TABLE tallies (
    id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    world    text COLLATE "C" NOT NULL,
    registry bytea NOT NULL,
    seats    bigint NOT NULL
);
CREATE INDEX tallies_by_world ON tallies (world, registry);

-- The tallies that a seat counts in. A vacated seat leaves room in its world, but not in its registry.
CREATE FUNCTION tallies_of(seat seats) RETURNS bytea[] LANGUAGE sql IMMUTABLE AS $$
    SELECT array_remove(ARRAY[
        CASE WHEN NOT seat.shadow AND NOT seat.vacated THEN ''::bytea END,
        CASE WHEN NOT seat.shadow THEN seat.registry END], NULL)
$$;

-- Takes a row that no other writer holds, or adds one. It never waits, so it neither queues joins nor deadlocks.
CREATE FUNCTION add_to_tallies(the_world text, registries bytea[], change integer) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    the_registry bytea;
    free bigint;
BEGIN
    FOREACH the_registry IN ARRAY registries LOOP
        SELECT id INTO free FROM tallies WHERE world = the_world AND registry = the_registry LIMIT 1 FOR UPDATE SKIP LOCKED;
        IF FOUND THEN
            UPDATE tallies SET seats = seats + change WHERE id = free;
        ELSE
            INSERT INTO tallies (world, registry, seats) VALUES (the_world, the_registry, change);
        END IF;
    END LOOP;
END $$;

-- A seat and its tallies change in one commit, so every snapshot sees them agree, whatever the policy was at the time.
-- The function keeps this schema as its path, for when another role changes a seat.
SELECT set_config('search_path', quote_ident(current_schema()), true);
CREATE FUNCTION tally_seat() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF TG_OP <> 'INSERT' THEN
        PERFORM add_to_tallies(OLD.world, tallies_of(OLD), -1);
    END IF;
    IF TG_OP <> 'DELETE' THEN
        PERFORM add_to_tallies(NEW.world, tallies_of(NEW), 1);
    END IF;
    RETURN NULL;
END $$;

-- This comes first because its lock keeps running replicas from the seats until those that exist are tallied.
DROP INDEX seats_by_wallet, seats_by_registry;
CREATE TRIGGER added_or_removed AFTER INSERT OR DELETE ON seats FOR EACH ROW EXECUTE FUNCTION tally_seat();
CREATE TRIGGER changed AFTER UPDATE ON seats FOR EACH ROW
    WHEN ((OLD.shadow, OLD.vacated, OLD.registry) IS DISTINCT FROM (NEW.shadow, NEW.vacated, NEW.registry))
    EXECUTE FUNCTION tally_seat();
INSERT INTO tallies (world, registry, seats)
SELECT world, tally, count(*) FROM seats, unnest(tallies_of(seats)) AS tally GROUP BY 1, 2;

CREATE INDEX seats_by_wallet ON seats (world, wallet) WHERE wallet IS NOT NULL AND NOT shadow;
CREATE INDEX vacated_by_registry ON seats (world, registry) WHERE vacated;

-- The seats of others in one tally. One statement, so the agent's own is taken off exactly if it was added.
CREATE FUNCTION tally_of_others(the_world text, the_registry bytea, the_agent bytea) RETURNS bigint
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT coalesce(sum(seats), 0) FROM tallies WHERE world = the_world AND registry = the_registry)
        - (SELECT count(*) FROM seats WHERE world = the_world AND agent = the_agent AND the_registry = ANY(tallies_of(seats)));
END $$;

-- As before, but for the tallies. Only a wallet's own seats are still counted one by one.
--
-- Lapsed reservations are looked for only when there is no room: each join leaves a dead entry in their index, and
-- the search reads those too until the next vacuum.
CREATE OR REPLACE FUNCTION reserve_seat(
    the_world text, the_agent bytea, the_wallet bytea, the_registry bytea, by_registry boolean,
    wallet_limit bigint, world_limit bigint, reserve boolean, force boolean,
    OUT in_world bigint, OUT of_wallet bigint, OUT seated boolean
) LANGUAGE plpgsql VOLATILE AS $$
DECLARE
    grouped bytea := CASE WHEN by_registry THEN the_registry END;
    room boolean;
BEGIN
    SET LOCAL synchronous_commit = off;
    in_world := 0;
    of_wallet := 0;
    IF wallet_limit IS NOT NULL OR world_limit IS NOT NULL THEN
        PERFORM pg_advisory_xact_lock(hashtextextended('seats of ' || the_world, 0));
    END IF;
    LOOP
        IF world_limit IS NOT NULL THEN
            in_world := tally_of_others(the_world, '', the_agent);
        END IF;
        IF wallet_limit IS NOT NULL THEN
            SELECT count(*) + tally_of_others(the_world, grouped, the_agent) INTO of_wallet FROM seats
            WHERE world = the_world AND wallet = the_wallet AND agent <> the_agent AND NOT shadow
                AND (registry = grouped) IS NOT TRUE;
        END IF;
        room := coalesce(in_world < world_limit, true) AND coalesce(of_wallet < wallet_limit, true);
        EXIT WHEN room;
        DELETE FROM seats WHERE world = the_world AND since IS NULL AND reserved < now() - interval '1 minute';
        EXIT WHEN NOT FOUND;
    END LOOP;
    seated := EXISTS (SELECT FROM seats WHERE world = the_world AND agent = the_agent AND since IS NOT NULL AND NOT vacated
        AND (force OR NOT shadow));
    IF reserve AND (force OR room) THEN
        INSERT INTO seats AS seat (world, agent, wallet, registry) VALUES (the_world, the_agent, the_wallet, the_registry)
        ON CONFLICT (world, agent) DO UPDATE SET wallet = the_wallet, registry = the_registry, reserved = now(),
            since = CASE WHEN NOT seat.vacated AND (force OR NOT seat.shadow) THEN seat.since END,
            shadow = seat.shadow AND force AND NOT seat.vacated, vacated = false;
    END IF;
END $$;
