-- In the JSON that these functions take, bytes are given as an index into p_blobs.
--
-- No table is joined plainly, here or in the other functions: a plan made while it
-- was empty would go on reading all of it.

-- Those who take a hold share this lock, and pruning needs it alone. Spaces share
-- a few locks, since a transaction can have only so many.
CREATE FUNCTION agrun.space_lock(p_app text, p_space text) RETURNS bigint LANGUAGE sql IMMUTABLE AS
$$ SELECT agrun.lock_name('space ' || (hashtext(p_space) & 1023)::text, p_app) $$;

CREATE FUNCTION agrun.change_cell(p_app text, c jsonb, p_blobs bytea[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    v_key   bytea := p_blobs[(c->>'key')::int];
    v_value bytea := p_blobs[(c->>'value')::int];
BEGIN
    IF c ? 'root' THEN
        PERFORM pg_advisory_xact_lock_shared(agrun.space_lock(p_app, c->>'space'));
        INSERT INTO agrun.holds VALUES (c->>'space', c->>'tenant', p_app, c->>'root') ON CONFLICT DO NOTHING;
    ELSIF c ? 'delta' THEN
        INSERT INTO agrun.cells AS old VALUES ((c->>'delta')::bigint, p_app, c->>'space', c->>'tenant', v_key, NULL)
        ON CONFLICT (app, space, tenant, key) DO UPDATE SET count = old.count + excluded.count;
    ELSIF v_value IS NULL THEN
        DELETE FROM agrun.cells WHERE app = p_app AND space = c->>'space' AND tenant = c->>'tenant' AND key = v_key;
    ELSE
        INSERT INTO agrun.cells AS old VALUES (0, p_app, c->>'space', c->>'tenant', v_key, v_value)
        ON CONFLICT (app, space, tenant, key) DO UPDATE SET value = excluded.value WHERE old.value IS DISTINCT FROM excluded.value;
    END IF;
END $$;

CREATE FUNCTION agrun.cell_allows(p_app text, c jsonb, p_blobs bytea[]) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    cell agrun.cells;
BEGIN
    IF NOT (c ? 'limit' OR c ? 'swap') THEN
        RETURN true;
    END IF;
    SELECT * INTO cell FROM agrun.cells
    WHERE app = p_app AND space = c->>'space' AND tenant = c->>'tenant' AND key = p_blobs[(c->>'key')::int];
    IF c ? 'limit' THEN
        RETURN coalesce(cell.count, 0) + (c->>'delta')::numeric BETWEEN -9223372036854775808 AND (c->>'limit')::numeric;
    END IF;
    RETURN CASE WHEN c ? 'old' THEN FOUND AND coalesce(cell.value, '') = p_blobs[(c->>'old')::int] ELSE NOT FOUND END;
END $$;

CREATE FUNCTION agrun.write_records(p_numbers bigint[], p_slots int[], p_keys bytea[], p_values bytea[]) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    IF array_position(p_values, NULL) IS NOT NULL THEN
        DELETE FROM agrun.records WHERE ctid = ANY (ARRAY(
            SELECT (SELECT ctid FROM agrun.records WHERE run = p_numbers[w.slot] AND head = agrun.head(w.k) AND hash = agrun.hash(w.k))
            FROM (SELECT unnest(p_slots) slot, unnest(p_keys) k, unnest(p_values) v) w WHERE w.v IS NULL));
    END IF;
    INSERT INTO agrun.records SELECT p_numbers[slot], agrun.head(k), agrun.hash(k), agrun.tail(k), v
    FROM (SELECT unnest(p_slots) slot, unnest(p_keys) k, unnest(p_values) v) w WHERE v IS NOT NULL
    ON CONFLICT (run, head, hash) DO UPDATE SET value = excluded.value;
    RETURN 0;
END $$;

-- An answer is one row of what a commit reports. part counts from 1, among the
-- batch's creates, updates, programs or steps.
CREATE TYPE agrun.answer AS (kind text, part int, count bigint, status text, run text, root text, parts jsonb);

-- deliver gives the Delivery as count, and as kind whom to tell: the run's holder, or any worker.
CREATE FUNCTION agrun.deliver(p_app text, m jsonb, p_blobs bytea[], p_now timestamptz) RETURNS agrun.answer LANGUAGE plpgsql AS $$
DECLARE
    r       record;
    a       agrun.answer;
    v_hash  bytea := sha256(p_blobs[(m->>'key')::int]);
    v_nonce bytea := coalesce(p_blobs[(m->>'nonce')::int], '');
    v_used  bytea;
    v_ended boolean;
BEGIN
    SELECT number, id, root, tenant, cap, status, mail, holder INTO r FROM agrun.runs WHERE id = m->>'run' AND app = p_app FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        a.count := 1;
        RETURN a;
    END IF;
    IF v_hash IS NOT NULL THEN
        SELECT nonce INTO v_used FROM agrun.mail_keys WHERE run = r.number AND hash = v_hash;
        IF FOUND THEN
            a.count := CASE WHEN v_used = v_nonce AND v_nonce <> '' THEN 0 ELSE 2 END;
            RETURN a;
        END IF;
    END IF;
    v_ended := r.status NOT IN ('running', 'waiting');
    IF v_ended AND NOT (m ? 'reopen' OR m ? 'early') THEN
        a.count := 3;
        RETURN a;
    END IF;
    IF m ? 'answers' THEN
        DELETE FROM agrun.pauses WHERE id = m->>'answers' AND app = p_app;
        IF NOT FOUND THEN
            a.count := 4;
            RETURN a;
        END IF;
    END IF;
    IF v_hash IS NOT NULL THEN
        INSERT INTO agrun.mail_keys VALUES (r.number, v_hash, v_nonce);
    END IF;
    INSERT INTO agrun.records VALUES (r.number, 'm'::bytea || int8send(r.mail + 1), '', '', coalesce(p_blobs[(m->>'body')::int], ''))
    ON CONFLICT (run, head, hash) DO UPDATE SET value = excluded.value;
    -- Early mail is a run's own, sent before the release that has already been applied.
    IF r.status = 'running' OR v_ended AND m ? 'early' THEN
        UPDATE agrun.runs SET mail = mail + 1 WHERE id = r.id AND app = p_app;
    ELSE
        UPDATE agrun.runs SET mail = mail + 1, status = 'running', wake = NULL, ended = NULL WHERE id = r.id AND app = p_app;
        INSERT INTO agrun.queue VALUES (r.number, p_now, r.cap, false, r.id, p_app, r.root, r.tenant)
        ON CONFLICT (id, app) DO UPDATE SET due = excluded.due, timer = false;
    END IF;
    RETURN (CASE WHEN r.holder IS NULL THEN 'work' ELSE 'mail' END, NULL, 0, NULL, r.id, r.root, NULL)::agrun.answer;
END $$;

-- check_batch locks what a batch names, and gives the reasons why it cannot apply as it is.
CREATE FUNCTION agrun.check_batch(p_app text, p_worker bigint, p_lease interval, p_more jsonb, p_blobs bytea[])
RETURNS SETOF agrun.answer LANGUAGE plpgsql AS $$
BEGIN
    IF p_more ? 'leases' THEN
        PERFORM agrun.hold(p_app, p_worker, p_lease);
    END IF;
    IF p_more ? 'programs' THEN
        PERFORM pg_advisory_xact_lock_shared(agrun.lock_name('programs', p_app));
    END IF;
    IF p_more ? 'runs' THEN
        PERFORM FROM jsonb_array_elements_text(p_more->'runs') wanted,
            LATERAL (SELECT FROM agrun.runs WHERE id = wanted AND app = p_app FOR NO KEY UPDATE) locked;
    END IF;
    IF p_more ? 'creates' THEN
        RETURN QUERY SELECT CASE WHEN r.nonce <> '' AND r.nonce = c.run->>'nonce' THEN 'created' ELSE 'exists' END,
            c.part::int, NULL::bigint, NULL, NULL, NULL, NULL::jsonb
        FROM jsonb_array_elements(p_more->'creates') WITH ORDINALITY c (run, part)
        CROSS JOIN LATERAL (
            SELECT nonce FROM agrun.runs WHERE id = c.run->>'id' AND app = p_app
            UNION ALL SELECT '' FROM agrun.tombstones WHERE id = c.run->>'id' AND app = p_app
            UNION ALL SELECT '' FROM agrun.cells WHERE c.run ? 'series' AND app = p_app AND space = 'series' AND tenant = ''
                AND key = convert_to(c.run->>'series', 'UTF8') AND count >= (c.run->>'place')::bigint
            ORDER BY 1 DESC LIMIT 1
        ) r;
        IF FOUND THEN
            RETURN;
        END IF;
    END IF;
    IF p_more ? 'programs' THEN
        RETURN QUERY SELECT 'no program', p.part::int, NULL::bigint, NULL, NULL, NULL, NULL::jsonb
        FROM jsonb_array_elements_text(p_more->'programs') WITH ORDINALITY p (blob, part)
        WHERE NOT EXISTS (SELECT FROM agrun.cells WHERE app = p_app AND space = 'program' AND tenant = '' AND key = p_blobs[p.blob::int] OFFSET 0);
    END IF;
END $$;

-- apply_steps does the parts of a batch that must each see the ones before them.
CREATE FUNCTION agrun.apply_steps(p_app text, p_steps jsonb, p_blobs bytea[], p_numbers bigint[])
RETURNS SETOF agrun.answer LANGUAGE plpgsql AS $$
DECLARE
    step    jsonb;
    item    jsonb;
    a       agrun.answer;
    v_part  int := 0;
    v_holds boolean;
    v_odd   jsonb := '[]'; -- of the commit under way
BEGIN
    FOR step IN SELECT jsonb_array_elements(p_steps) LOOP
        v_part := v_part + 1;
        CASE step->>'do'
        WHEN 'cell' THEN
            PERFORM agrun.change_cell(p_app, step->'cell', p_blobs);
        WHEN 'close' THEN
            DELETE FROM agrun.pauses WHERE id = step->>'id' AND app = p_app;
        WHEN 'close all' THEN
            DELETE FROM agrun.pauses WHERE run = step->>'id' AND app = p_app;
        WHEN 'open' THEN
            item := step->'pause';
            INSERT INTO agrun.pauses VALUES ((step->>'at')::timestamptz, item ? 'signal', step->>'id', p_app,
                item->>'run', item->>'root', item->>'tenant', p_blobs[(item->>'body')::int])
            ON CONFLICT (id, app) DO UPDATE SET (opened, signal, run, root, tenant, body) =
                (excluded.opened, excluded.signal, excluded.run, excluded.root, excluded.tenant, excluded.body);
        WHEN 'try' THEN
            v_holds := true;
            FOR i IN 0 .. coalesce(jsonb_array_length(step->'cells'), 0) - 1 LOOP
                v_holds := v_holds AND agrun.cell_allows(p_app, step->'cells'->i, p_blobs);
            END LOOP;
            IF v_holds AND step ? 'id' THEN
                DELETE FROM agrun.pauses WHERE id = step->>'id' AND app = p_app;
                v_holds := FOUND;
            END IF;
            IF NOT v_holds THEN
                v_odd := v_odd || jsonb_build_object('try', step->'n');
                CONTINUE;
            END IF;
            FOR i IN 0 .. coalesce(jsonb_array_length(step->'cells'), 0) - 1 LOOP
                PERFORM agrun.change_cell(p_app, step->'cells'->i, p_blobs);
            END LOOP;
            IF step ? 'records' THEN
                PERFORM agrun.write_records(p_numbers, array_agg((step->>'slot')::int),
                    array_agg(p_blobs[(r->>0)::int]), array_agg(p_blobs[(r->>1)::int]))
                FROM jsonb_array_elements(step->'records') r;
            END IF;
            FOR i IN 0 .. coalesce(jsonb_array_length(step->'mail'), 0) - 1 LOOP
                RETURN NEXT agrun.deliver(p_app, step->'mail'->i, p_blobs, (step->>'at')::timestamptz);
            END LOOP;
        WHEN 'mail' THEN
            a := agrun.deliver(p_app, step->'mail'->0, p_blobs, (step->>'at')::timestamptz);
            IF a.count <> 0 THEN
                v_odd := v_odd || jsonb_build_object('mail', step->'n', 'fared', a.count);
            END IF;
            RETURN NEXT a;
        WHEN 'conclude' THEN
            -- The update has recorded the usual outcome, which most often stands.
            CONTINUE WHEN v_odd = '[]' AND NOT step ? 'mailed';
            a := ('concluded', v_part, NULL, NULL, NULL, NULL, v_odd)::agrun.answer;
            UPDATE agrun.runs SET told_mail = mail, told_status = status, told_parts = v_odd
            WHERE id = step->>'id' AND app = p_app RETURNING mail, status INTO a.count, a.status;
            RETURN NEXT a;
            v_odd := '[]';
        END CASE;
    END LOOP;
END $$;

-- advance is commit for one update that has only records and state, which is what a
-- run that is alone sends at each step. It gives the run's count of mail, or null,
-- having written nothing, where commit must say what is wrong.
CREATE FUNCTION agrun.advance(p_app text, p_worker bigint, p_id text, p_token bigint, p_seq bigint, p_now timestamptz,
    p_state bytea, p_progress boolean, r_slot int[], r_key bytea[], r_value bytea[]) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    v_number  bigint;
    v_mail    bigint;
    v_ignored text := agrun.be_durable();
BEGIN
    UPDATE agrun.runs SET seq = p_seq, updated = p_now, state = coalesce(p_state, state), crashes = CASE WHEN p_progress THEN 0 ELSE crashes END,
        updater = token, told_mail = mail, told_status = 'running', told_parts = NULL
    WHERE id = p_id AND app = p_app AND holder + 0 = p_worker AND token = p_token AND seq + 1 = p_seq RETURNING number, mail INTO v_number, v_mail;
    IF FOUND AND r_slot IS NOT NULL THEN
        v_ignored := agrun.write_records(ARRAY[v_number], r_slot, r_key, r_value);
    END IF;
    RETURN v_mail;
END $$;

-- commit applies a batch of commits, no two of which create or update one run. If
-- any of them cannot apply, or already has, it says which and writes nothing.
--
-- The u_ arrays are the updates, in order of id. The r_ arrays are records, whose
-- slot counts through the updates and then the creates. p_more holds all else, and
-- is null for a batch of plain steps.
CREATE FUNCTION agrun.commit(
    p_app text, p_worker bigint, p_lease interval,
    u_id text[], u_token bigint[], u_seq bigint[], u_now timestamptz[], u_state bytea[], u_progress boolean[],
    u_program text[], u_status text[], u_wake timestamptz[], u_seen bigint[], u_new boolean[],
    r_slot int[], r_key bytea[], r_value bytea[], p_more jsonb, p_blobs bytea[]
) RETURNS SETOF agrun.answer LANGUAGE plpgsql AS $$
DECLARE
    m         record;
    v_updates int := coalesce(cardinality(u_id), 0);
    v_numbers bigint[] := array_fill(0::bigint, ARRAY[v_updates]);
    v_ignored text := agrun.be_durable();
BEGIN
    IF p_more IS NOT NULL THEN
        RETURN QUERY SELECT * FROM agrun.check_batch(p_app, p_worker, p_lease, p_more, p_blobs);
        IF FOUND THEN
            RETURN;
        END IF;
    END IF;
    RETURN QUERY SELECT CASE WHEN r.updater = u_token[i] AND r.seq = u_seq[i] THEN 'resent' ELSE 'fenced' END,
        i, r.told_mail, r.told_status, NULL, NULL, r.told_parts
    FROM generate_series(1, v_updates) i LEFT JOIN LATERAL (
        SELECT holder, token, seq, updater, told_mail, told_status, told_parts FROM agrun.runs
        WHERE id = u_id[i] AND app = p_app FOR NO KEY UPDATE
    ) r ON true
    WHERE NOT u_new[i] AND (r.holder = p_worker AND r.token = u_token[i] AND r.seq + 1 = u_seq[i]) IS NOT TRUE;
    IF FOUND THEN
        RETURN;
    END IF;

    IF p_more ? 'cells' THEN
        PERFORM pg_advisory_xact_lock(agrun.lock_name('cells ' || stripe, p_app)) FROM jsonb_array_elements_text(p_more->'cells') stripe;
    END IF;
    IF p_more ? 'creates' THEN
        v_numbers := v_numbers || ARRAY(SELECT nextval('agrun.numbers') FROM generate_series(1, jsonb_array_length(p_more->'creates')));
        WITH made AS (
            INSERT INTO agrun.runs (number, token, holder, created, updated, cap, keep, id, app, status,
                root, parent, tenant, owner, thread, start, program, digest, nonce, state)
            SELECT v_numbers[c.slot], c.lease::int, CASE WHEN c.lease THEN p_worker END, c.at, c.at, c.cap, c.keep, c.id, p_app, 'running',
                c.root, c.parent, c.tenant, c.owner, c.thread, c.start, c.program, c.digest, c.nonce, p_blobs[c.state]
            FROM jsonb_to_recordset(p_more->'creates') c (slot int, lease boolean, at timestamptz, cap int, keep boolean, id text, root text,
                parent text, tenant text, owner text, thread text, start text, program text, digest text, nonce text, state int)
            ORDER BY c.id COLLATE "C"
            RETURNING number, created, cap, id, root, tenant, holder
        )
        INSERT INTO agrun.queue SELECT number, created, cap, false, id, p_app, root, tenant FROM made WHERE holder IS NULL;
        IF p_more @? '$.creates[*].series' THEN
            INSERT INTO agrun.cells AS old SELECT max(c.place), p_app, 'series', '', convert_to(c.series, 'UTF8')
            FROM jsonb_to_recordset(p_more->'creates') c (series text, place bigint) WHERE c.series IS NOT NULL GROUP BY c.series ORDER BY c.series
            ON CONFLICT (app, space, tenant, key) DO UPDATE SET count = greatest(old.count, excluded.count);
        END IF;
    END IF;

    FOR m IN UPDATE agrun.runs r SET
        (seq, updated, state, program, crashes, holder, status, told_status, wake, ended) = (
            SELECT u_seq[i], u_now[i], coalesce(u_state[i], r.state), coalesce(nullif(u_program[i], ''), r.program),
                CASE WHEN u_progress[i] THEN 0 ELSE r.crashes END, CASE WHEN u_status[i] = '' THEN r.holder END, left_as, left_as,
                CASE WHEN left_as = 'waiting' THEN u_wake[i] END,
                CASE WHEN left_as NOT IN ('running', 'waiting') AND r.id = r.root THEN u_now[i] END
            FROM (SELECT i, CASE WHEN u_status[i] = '' OR u_status[i] = 'waiting' AND r.mail > u_seen[i] THEN 'running' ELSE u_status[i] END AS left_as
                FROM (SELECT array_position(u_id, r.id) AS i OFFSET 0) place OFFSET 0) u
        ), updater = r.token, told_mail = r.mail, told_parts = NULL
        WHERE r.id = ANY (u_id) AND r.app = p_app
        RETURNING array_position(u_id, r.id) AS i, r.number, r.mail, r.status, r.holder, r.wake, r.cap, r.root, r.tenant
    LOOP
        v_numbers[m.i] := m.number;
        RETURN NEXT ('updated', m.i, m.mail, m.status, NULL, m.root, NULL)::agrun.answer;
        CONTINUE WHEN m.holder IS NOT NULL;
        IF m.status = 'running' OR m.wake IS NOT NULL THEN
            INSERT INTO agrun.queue VALUES (m.number, coalesce(m.wake, u_now[m.i]), m.cap, m.wake IS NOT NULL, u_id[m.i], p_app, m.root, m.tenant);
            RETURN NEXT ('work', NULL, NULL, NULL, NULL, m.root, NULL)::agrun.answer;
        ELSIF m.root <> u_id[m.i] THEN -- a sibling may have been waiting for its place
            RETURN NEXT ('work', NULL, NULL, NULL, NULL, m.root, NULL)::agrun.answer;
        END IF;
    END LOOP;

    IF r_slot IS NOT NULL THEN
        v_ignored := agrun.write_records(v_numbers, r_slot, r_key, r_value);
    END IF;
    IF p_more ? 'steps' THEN
        RETURN QUERY SELECT * FROM agrun.apply_steps(p_app, p_more->'steps', p_blobs, v_numbers) WHERE kind IS NOT NULL;
    END IF;
END $$;
