-- Where a query below adds '' to app, that is to have it use the index by root.

-- wake_timers queues parked runs whose time has come.
CREATE FUNCTION agrun.wake_timers(p_app text, p_root text, p_now timestamptz, p_most int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    v_due text[];
BEGIN
    IF p_root = '' THEN
        v_due := ARRAY(SELECT id FROM agrun.queue WHERE app = p_app AND timer AND due <= p_now ORDER BY due LIMIT p_most);
    ELSE
        v_due := ARRAY(SELECT id FROM agrun.queue WHERE root = p_root AND app || '' = p_app AND timer AND due <= p_now ORDER BY due LIMIT p_most);
    END IF;
    FOR i IN 1 .. cardinality(v_due) LOOP
        PERFORM FROM agrun.runs WHERE id = v_due[i] AND app = p_app AND wake <= p_now FOR NO KEY UPDATE SKIP LOCKED;
        CONTINUE WHEN NOT FOUND;
        UPDATE agrun.runs SET status = 'running', wake = NULL WHERE id = v_due[i] AND app = p_app;
        UPDATE agrun.queue SET timer = false WHERE id = v_due[i] AND app = p_app;
    END LOOP;
END $$;

-- take leases up to p_most runs of one root or else of one tenant, oldest first.
CREATE FUNCTION agrun.take(p_app text, p_worker bigint, p_claim bigint, p_root text, p_tenant text, p_most int)
RETURNS agrun.runs[] LANGUAGE plpgsql AS $$
DECLARE
    q        agrun.queue;
    r        agrun.runs;
    v_taken  agrun.runs[] := '{}';
    v_due    timestamptz := '-infinity';
    v_number bigint := 0;
    v_held   jsonb := '{}'; -- by root, once one of its runs has a cap
BEGIN
    WHILE cardinality(v_taken) < p_most LOOP
        IF p_root = '' THEN
            SELECT * INTO q FROM agrun.queue
            WHERE app = p_app AND tenant = p_tenant AND NOT timer AND (due, number) > (v_due, v_number)
              AND (cap <= 0 OR cap > coalesce((v_held->root)::int, 0)) ORDER BY due, number LIMIT 1;
        ELSE
            SELECT * INTO q FROM agrun.queue
            WHERE root = p_root AND app || '' = p_app AND NOT timer AND (due, number) > (v_due, v_number)
              AND (cap <= 0 OR cap > coalesce((v_held->root)::int, 0)) ORDER BY due, number LIMIT 1;
        END IF;
        EXIT WHEN NOT FOUND;
        IF q.cap > 0 AND NOT v_held ? q.root THEN
            -- Claims that count take turns. The holder of this lock waits for no other.
            PERFORM pg_advisory_xact_lock(agrun.lock_name('caps', p_app));
            v_held := v_held || jsonb_build_object(q.root,
                (SELECT count(*) FROM agrun.runs WHERE app = p_app AND root = q.root AND holder IS NOT NULL AND id <> q.root));
            CONTINUE;
        END IF;
        v_due := q.due;
        v_number := q.number;
        PERFORM FROM agrun.runs WHERE id = q.id AND app = p_app AND status || '' = 'running' AND holder IS NULL FOR NO KEY UPDATE SKIP LOCKED;
        CONTINUE WHEN NOT FOUND;
        DELETE FROM agrun.queue WHERE id = q.id AND app = p_app;
        UPDATE agrun.runs SET holder = p_worker, claim = p_claim, token = token + 1, crashes = crashes + crashed::int, crashed = false
        WHERE id = q.id AND app = p_app RETURNING * INTO r;
        v_taken := array_append(v_taken, r);
        IF v_held ? q.root AND q.id <> q.root THEN
            v_held := v_held || jsonb_build_object(q.root, (v_held->q.root)::int + 1);
        END IF;
    END LOOP;
    RETURN v_taken;
END $$;

-- tenants_in_turn gives up to p_most tenants that have queued runs, from the one
-- after p_last, and going round.
CREATE FUNCTION agrun.tenants_in_turn(p_app text, p_last text, p_most int, p_except text[]) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    v_found text[] := '{}';
    v_first text;
    v_next  text;
BEGIN
    WHILE cardinality(v_found) < p_most LOOP
        SELECT tenant INTO v_next FROM agrun.queue WHERE app = p_app AND NOT timer AND tenant > p_last ORDER BY tenant LIMIT 1;
        IF NOT FOUND THEN
            SELECT tenant INTO v_next FROM agrun.queue WHERE app = p_app AND NOT timer ORDER BY tenant LIMIT 1;
        END IF;
        -- The round is over once it reaches or passes its first tenant, which may have gone meanwhile.
        EXIT WHEN v_next IS NULL OR v_first IS NOT NULL AND CASE
            WHEN v_next COLLATE "C" > p_last THEN v_first COLLATE "C" > p_last AND v_first COLLATE "C" <= v_next
            ELSE v_first COLLATE "C" > p_last OR v_first COLLATE "C" <= v_next END;
        v_first := coalesce(v_first, v_next);
        p_last := v_next;
        IF v_next <> ALL (p_except) THEN
            v_found := v_found || v_next;
        END IF;
    END LOOP;
    RETURN v_found;
END $$;

-- claim gives the runs that it took, in turn. A last row with no id has the next
-- timer as its wake, and is crashed if a dead worker's runs were queued.
CREATE FUNCTION agrun.claim(p_app text, p_worker bigint, p_lease interval, p_claim bigint,
    p_now timestamptz, p_most int, p_root text, p_last text) RETURNS SETOF agrun.runs LANGUAGE plpgsql AS $$
DECLARE
    v_last    agrun.runs;
    v_taken   agrun.runs[] := '{}';
    v_some    agrun.runs[];
    v_tenants text[];
    v_spent   text[] := '{}';
    v_share   int;
    v_ignored text := agrun.be_durable();
BEGIN
    IF p_claim <= agrun.hold(p_app, p_worker, p_lease) THEN
        RETURN;
    END IF;
    v_last.crashed := agrun.reap(p_app);
    -- Tenants take turns among the timers that are woken beyond this claim's needs.
    PERFORM agrun.wake_timers(p_app, p_root, p_now, p_most + 64);
    IF p_root <> '' THEN
        v_taken := agrun.take(p_app, p_worker, p_claim, p_root, '', p_most);
    END IF;
    WHILE p_root = '' AND cardinality(v_taken) < p_most LOOP
        v_tenants := agrun.tenants_in_turn(p_app, p_last, p_most - cardinality(v_taken), v_spent);
        EXIT WHEN v_tenants = '{}';
        v_share := (p_most - cardinality(v_taken)) / cardinality(v_tenants);
        FOREACH p_last IN ARRAY v_tenants LOOP
            v_some := agrun.take(p_app, p_worker, p_claim, '', p_last, v_share);
            v_taken := v_taken || v_some;
            IF cardinality(v_some) < v_share THEN
                v_spent := v_spent || p_last;
            END IF;
        END LOOP;
    END LOOP;
    RETURN QUERY SELECT * FROM unnest(v_taken);
    IF p_root = '' THEN
        SELECT due INTO v_last.wake FROM agrun.queue WHERE app = p_app AND timer AND due > p_now ORDER BY due LIMIT 1;
    ELSE
        SELECT due INTO v_last.wake FROM agrun.queue WHERE root = p_root AND app || '' = p_app AND timer AND due > p_now ORDER BY due LIMIT 1;
    END IF;
    RETURN NEXT v_last;
END $$;
