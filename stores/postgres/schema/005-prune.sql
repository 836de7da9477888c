CREATE FUNCTION agrun.has_live_descendant(p_app text, p_root text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN EXISTS (SELECT FROM agrun.runs WHERE root = p_root AND app = p_app AND id <> root AND status || '' IN ('running', 'waiting'));
END $$;

-- let_go ends a root's holds, and removes the spaces that no other root holds. It
-- gives false, having done nothing, where it would have to wait for a new holder.
CREATE FUNCTION agrun.let_go(p_app text, p_root text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    h agrun.holds;
BEGIN
    FOR h IN SELECT * FROM agrun.holds WHERE root = p_root AND app = p_app COLLATE "C" LOOP
        IF NOT pg_try_advisory_xact_lock(agrun.space_lock(p_app, h.space)) THEN
            RETURN false;
        END IF;
    END LOOP;
    IF NOT FOUND THEN
        RETURN true;
    END IF;
    FOR h IN DELETE FROM agrun.holds WHERE root = p_root AND app = p_app COLLATE "C" RETURNING * LOOP
        IF NOT EXISTS (SELECT FROM agrun.holds WHERE space = h.space AND tenant = h.tenant AND app = p_app COLLATE "C") THEN
            DELETE FROM agrun.cells WHERE app = p_app AND space = h.space AND tenant = h.tenant;
        END IF;
    END LOOP;
    RETURN true;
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
        CONTINUE WHEN NOT agrun.let_go(p_app, v_id);
        v_family := v_family || top.number;
        DELETE FROM agrun.records WHERE run = ANY (v_family);
        DELETE FROM agrun.mail_keys WHERE run = ANY (v_family);
        DELETE FROM agrun.pauses WHERE root = v_id AND app = p_app;
        DELETE FROM agrun.cells WHERE app = p_app AND space = 'run/' || v_id AND tenant = '';
        DELETE FROM agrun.runs WHERE id = ANY (v_ids || v_id) AND app = p_app;
        IF top.keep THEN
            INSERT INTO agrun.tombstones VALUES (v_id, p_app);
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

-- prune_dated removes the spaces from p_first up to p_stop. It waits for no commit,
-- since that would hold others up in an order of its own.
CREATE FUNCTION agrun.prune_dated(p_app text, p_first text, p_stop text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM agrun.cells WHERE ctid = ANY (ARRAY(SELECT ctid FROM agrun.cells
        WHERE app = p_app AND space >= p_first AND space < p_stop AND length(space) = length(p_stop) FOR UPDATE SKIP LOCKED));
END $$;

-- The tables swing between empty and huge faster than their statistics follow, and
-- a function keeps its plans. So those that a store calls allow only index lookups.
DO $$
DECLARE
    f text;
BEGIN
    FOREACH f IN ARRAY ARRAY['advance', 'commit', 'claim', 'unclaim', 'renew', 'leave', 'read_records', 'prune', 'prune_programs', 'prune_dated'] LOOP
        EXECUTE format('ALTER FUNCTION agrun.%I SET enable_seqscan = off SET enable_bitmapscan = off
            SET jit = off SET plan_cache_mode = force_generic_plan', f);
    END LOOP;
END $$;
ALTER FUNCTION agrun.claim SET enable_sort = off;
ALTER FUNCTION agrun.prune SET enable_sort = off;
