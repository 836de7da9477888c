-- Locks are taken in one order: the worker's, the app's programs, runs by id, cells,
-- then spaces. All are released with the transaction, so a pooler may stand in between.
--
-- A worker takes leases under its own lock, shared. Whoever takes them away holds
-- it alone, so no lease is left with a worker that is not registered.

CREATE FUNCTION agrun.lock_name(kind text, name text) RETURNS bigint LANGUAGE sql IMMUTABLE AS
$$ SELECT hashtextextended(name, hashtextextended(kind, 0)) $$;

-- A server that does not sync by default still syncs what the world may notice.
CREATE FUNCTION agrun.be_durable() RETURNS text LANGUAGE sql AS
$$ SELECT CASE WHEN current_setting('synchronous_commit') = 'off' THEN set_config('synchronous_commit', 'on', true) END $$;

CREATE FUNCTION agrun.register(p_app text, p_worker bigint, p_lease interval) RETURNS agrun.workers LANGUAGE plpgsql AS $$
DECLARE
    w agrun.workers;
BEGIN
    INSERT INTO agrun.workers (id, app, expires) VALUES (p_worker, p_app, clock_timestamp() + p_lease)
    ON CONFLICT (id) DO UPDATE SET expires = excluded.expires RETURNING * INTO w;
    RETURN w;
END $$;

-- hold readies a worker to take leases, and gives the last of its claims that is void.
CREATE FUNCTION agrun.hold(p_app text, p_worker bigint, p_lease interval) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    v_void bigint;
BEGIN
    PERFORM pg_advisory_xact_lock_shared(p_worker);
    SELECT void INTO v_void FROM agrun.workers WHERE id = p_worker AND expires > clock_timestamp() + p_lease / 2;
    RETURN coalesce(v_void, (agrun.register(p_app, p_worker, p_lease)).void);
END $$;

-- requeue ends a worker's leases, or those of one of its claims, and counts them.
CREATE FUNCTION agrun.requeue(p_app text, p_worker bigint, p_claim bigint, p_crashed boolean) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    v_id    text;
    v_count bigint := 0;
BEGIN
    FOR v_id IN SELECT id FROM agrun.runs WHERE app = p_app AND holder = p_worker AND (p_claim IS NULL OR claim = p_claim)
        ORDER BY id || '' FOR NO KEY UPDATE
    LOOP
        WITH r AS (UPDATE agrun.runs SET holder = NULL, claim = NULL, crashed = p_crashed WHERE id = v_id AND app = p_app RETURNING *)
        INSERT INTO agrun.queue SELECT number, created, cap, false, id, app, root, tenant FROM r;
        v_count := v_count + 1;
    END LOOP;
    RETURN v_count;
END $$;

-- leave ends a worker that has stopped, and counts its leases. It gives null if there is no such worker.
CREATE FUNCTION agrun.leave(p_worker bigint, p_crashed boolean) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    v_app text;
BEGIN
    PERFORM pg_advisory_xact_lock(p_worker);
    DELETE FROM agrun.workers WHERE id = p_worker RETURNING app INTO v_app;
    RETURN CASE WHEN FOUND THEN agrun.requeue(v_app, p_worker, NULL, p_crashed) END;
END $$;

-- reap ends one worker whose leases have run out, and reports whether there was one.
CREATE FUNCTION agrun.reap(p_app text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    v_id bigint;
BEGIN
    FOR v_id IN SELECT id FROM agrun.workers WHERE app = p_app AND expires < clock_timestamp() LOOP
        CONTINUE WHEN NOT pg_try_advisory_xact_lock(v_id);
        DELETE FROM agrun.workers WHERE id = v_id AND expires < clock_timestamp();
        IF FOUND THEN
            PERFORM agrun.requeue(p_app, v_id, NULL, true);
            RETURN true;
        END IF;
    END LOOP;
    RETURN false;
END $$;

-- renew gives the worker's epoch. If that is not the one it knew, it now holds nothing.
CREATE FUNCTION agrun.renew(p_app text, p_worker bigint, p_lease interval, p_epoch bigint) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    UPDATE agrun.workers SET expires = clock_timestamp() + p_lease WHERE id = p_worker AND epoch = p_epoch;
    IF FOUND THEN
        RETURN p_epoch;
    END IF;
    PERFORM pg_advisory_xact_lock(p_worker);
    PERFORM agrun.requeue(p_app, p_worker, NULL, true);
    RETURN (agrun.register(p_app, p_worker, p_lease)).epoch;
END $$;

-- unclaim takes back a claim whose answer was lost, even if it has yet to arrive.
CREATE FUNCTION agrun.unclaim(p_app text, p_worker bigint, p_lease interval, p_claim bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(p_worker);
    PERFORM agrun.register(p_app, p_worker, p_lease);
    UPDATE agrun.workers SET void = greatest(void, p_claim) WHERE id = p_worker;
    PERFORM agrun.requeue(p_app, p_worker, p_claim, false);
END $$;
