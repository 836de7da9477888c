CREATE FUNCTION agrun.has_live_descendant(p_app text, p_root text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN EXISTS (SELECT FROM agrun.runs WHERE root = p_root AND app = p_app AND id <> root AND status || '' IN ('running', 'waiting'));
END $$;

-- prune removes up to p_most roots, and counts them.
CREATE FUNCTION agrun.prune(p_app text, p_before timestamptz, p_most int) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    v_id     text;
    top      agrun.runs;
    v_ids    text[];
    v_family bigint[];
    v_live   boolean;
    v_count  int := 0;
BEGIN
    FOR v_id IN SELECT id FROM agrun.runs WHERE app = p_app AND ended < p_before ORDER BY ended LOOP
        EXIT WHEN v_count = p_most;
        SELECT * INTO top FROM agrun.runs WHERE id = v_id AND app = p_app AND coalesce(ended < p_before, false) FOR UPDATE SKIP LOCKED;
        CONTINUE WHEN NOT FOUND OR agrun.has_live_descendant(p_app, v_id);
        SELECT array_agg(id), array_agg(number), bool_or(status IN ('running', 'waiting')) INTO v_ids, v_family, v_live
        FROM (SELECT id, number, status FROM agrun.runs WHERE root = v_id AND app = p_app AND id <> root ORDER BY id || '' FOR UPDATE) d;
        CONTINUE WHEN v_live;
        v_family := v_family || top.number;
        DELETE FROM agrun.records WHERE run = ANY (v_family);
        DELETE FROM agrun.mail_keys WHERE run = ANY (v_family);
        DELETE FROM agrun.pauses WHERE root = v_id AND app = p_app;
        DELETE FROM agrun.cells WHERE app = p_app AND space = 'run/' || v_id AND tenant = '';
        DELETE FROM agrun.runs WHERE id = ANY (v_ids || v_id) AND app = p_app;
        IF top.keep THEN
            INSERT INTO agrun.runs (number, id, app, status, root, tenant, owner, digest)
            VALUES (top.number, v_id, p_app, 'pruned', v_id, top.tenant, top.owner, top.digest);
        END IF;
        v_count := v_count + 1;
    END LOOP;
    RETURN v_count;
END $$;

CREATE FUNCTION agrun.unused_programs(p_app text) RETURNS bytea[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(SELECT key FROM agrun.cells c WHERE app = p_app AND space = 'program' AND tenant = ''
        AND NOT EXISTS (SELECT FROM agrun.runs r WHERE program = convert_from(c.key, 'UTF8') AND r.app || '' = p_app OFFSET 0));
END $$;

-- prune_programs holds up new runs only when there is something to remove.
CREATE FUNCTION agrun.prune_programs(p_app text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    v_unused bytea[];
BEGIN
    IF agrun.unused_programs(p_app) <> '{}' THEN
        PERFORM pg_advisory_xact_lock(agrun.lock_name('programs', p_app));
        v_unused := agrun.unused_programs(p_app);
        DELETE FROM agrun.cells WHERE app = p_app AND space = 'program' AND tenant = '' AND key = ANY (v_unused);
    END IF;
END $$;

-- The tables swing between empty and huge faster than their statistics follow, and
-- a function keeps its plans. So those that a store calls allow only index lookups.
DO $$
DECLARE
    f text;
BEGIN
    FOREACH f IN ARRAY ARRAY['advance', 'commit', 'claim', 'unclaim', 'renew', 'leave', 'read_records', 'prune', 'prune_programs'] LOOP
        EXECUTE format('ALTER FUNCTION agrun.%I SET enable_seqscan = off SET enable_bitmapscan = off
            SET jit = off SET plan_cache_mode = force_generic_plan', f);
    END LOOP;
END $$;
ALTER FUNCTION agrun.claim SET enable_sort = off;
ALTER FUNCTION agrun.prune SET enable_sort = off;
