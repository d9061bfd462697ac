-- A seat that only shadow mode gave. It counts against no limit, and under an enforced policy it is no seat.
ALTER TABLE seats ADD COLUMN shadow boolean NOT NULL DEFAULT false;

-- As before, but for such seats. Without `force`, which is shadow mode, one becomes a reservation like any other.
CREATE OR REPLACE FUNCTION reserve_seat(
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
        SELECT count(*) INTO in_world FROM seats WHERE world = the_world AND agent <> the_agent AND NOT vacated AND NOT shadow;
    END IF;
    IF wallet_limit IS NOT NULL THEN
        SELECT count(*) INTO of_wallet FROM seats WHERE world = the_world AND agent <> the_agent AND NOT shadow
            AND (wallet = the_wallet OR (by_registry AND registry = the_registry));
    END IF;
    seated := EXISTS (SELECT FROM seats WHERE world = the_world AND agent = the_agent AND since IS NOT NULL AND NOT vacated
        AND (force OR NOT shadow));
    IF reserve AND (force OR (coalesce(in_world < world_limit, true) AND coalesce(of_wallet < wallet_limit, true))) THEN
        INSERT INTO seats AS seat (world, agent, wallet, registry) VALUES (the_world, the_agent, the_wallet, the_registry)
        ON CONFLICT (world, agent) DO UPDATE SET wallet = the_wallet, registry = the_registry, reserved = now(),
            since = CASE WHEN NOT seat.vacated AND (force OR NOT seat.shadow) THEN seat.since END,
            shadow = seat.shadow AND force AND NOT seat.vacated, vacated = false;
    END IF;
END $$;
