-- Names compare by their bytes, as they do in every store.
--
-- While a table is empty every index looks alike to the planner, and a function
-- keeps its plans. So no index is of use for a condition on app alone: each that
-- has app is partial, or holds it under a collation that no query compares by.

CREATE SEQUENCE agrun.numbers CACHE 1;

CREATE TABLE agrun.workers (
    id      bigint PRIMARY KEY,
    app     text COLLATE "C" NOT NULL,
    expires timestamptz NOT NULL,
    -- A worker that was given up for dead comes back with another epoch.
    epoch   bigint NOT NULL DEFAULT nextval('agrun.numbers'),
    -- Its claims up to this serial number take nothing.
    void    bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 30);

-- A step changes no indexed column, so its update stays within the page.
CREATE TABLE agrun.runs (
    number   bigint NOT NULL,
    token    bigint NOT NULL DEFAULT 0,
    seq      bigint NOT NULL DEFAULT 0,
    mail     bigint NOT NULL DEFAULT 0,
    holder   bigint,      -- the worker that has the lease
    claim    bigint,      -- which of its claims took it
    updater  bigint,      -- the token of the latest update
    created  timestamptz, -- never null, but its indexes are partial
    updated  timestamptz,
    wake     timestamptz,
    ended    timestamptz, -- of roots only
    cap      integer NOT NULL DEFAULT 0,
    crashes  integer NOT NULL DEFAULT 0,
    crashed  boolean NOT NULL DEFAULT false, -- its last holder did not give it up
    keep     boolean NOT NULL DEFAULT false,
    id       text COLLATE "C" NOT NULL,
    app      text COLLATE "C" NOT NULL,
    status   text COLLATE "C" NOT NULL,
    root     text COLLATE "C" NOT NULL,
    parent   text COLLATE "C" NOT NULL DEFAULT '',
    tenant   text COLLATE "C" NOT NULL,
    owner    text COLLATE "C" NOT NULL,
    thread   text COLLATE "C" NOT NULL DEFAULT '',
    start    text COLLATE "C" NOT NULL DEFAULT '',
    program  text COLLATE "C" NOT NULL DEFAULT '',
    digest   text NOT NULL,
    nonce    text NOT NULL DEFAULT '',
    -- What the latest update was told, for when it is sent again.
    told_mail   bigint,
    told_status text,
    told_parts  jsonb, -- the tries that did not apply, and the mail that was not delivered
    state    bytea
) WITH (fillfactor = 80, autovacuum_vacuum_scale_factor = 0.05);

CREATE UNIQUE INDEX runs_by_id ON agrun.runs (id, app COLLATE "POSIX");
ALTER TABLE agrun.runs REPLICA IDENTITY USING INDEX runs_by_id;
CREATE INDEX runs_listed ON agrun.runs (app, created, id) WHERE created IS NOT NULL;
CREATE INDEX runs_by_status ON agrun.runs (app, status, created, id) WHERE status <> 'finished';
CREATE INDEX runs_by_tenant ON agrun.runs (tenant, app, created, id) WHERE tenant <> '';
CREATE INDEX runs_by_owner ON agrun.runs (owner, app, created, id) WHERE created IS NOT NULL;
CREATE INDEX runs_by_start ON agrun.runs (start, app, created, id) WHERE start <> '';
CREATE INDEX runs_by_thread ON agrun.runs (thread, app, created, id) WHERE thread <> '';
CREATE INDEX runs_by_root ON agrun.runs (root, app, status) WHERE id <> root;
CREATE INDEX runs_by_program ON agrun.runs (program);
CREATE INDEX runs_held ON agrun.runs (app, root) WHERE holder IS NOT NULL;
CREATE INDEX runs_ended ON agrun.runs (app, ended) WHERE ended IS NOT NULL;

-- The ids of pruned runs that may not be used again.
CREATE TABLE agrun.tombstones (
    id  text COLLATE "C" NOT NULL,
    app text COLLATE "POSIX" NOT NULL,
    PRIMARY KEY (id, app)
);

-- The runs that wait for a worker or a timer. Claims search this table alone, so
-- finished runs cost them nothing. A row changes only under its run's lock.
CREATE TABLE agrun.queue (
    number bigint NOT NULL,
    due    timestamptz NOT NULL, -- runnable since, or for a timer from
    cap    integer NOT NULL,
    timer  boolean NOT NULL,
    id     text COLLATE "C" NOT NULL,
    app    text COLLATE "C" NOT NULL,
    root   text COLLATE "C" NOT NULL,
    tenant text COLLATE "C" NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 1000, vacuum_truncate = false);

CREATE UNIQUE INDEX queue_by_id ON agrun.queue (id, app COLLATE "POSIX");
ALTER TABLE agrun.queue REPLICA IDENTITY USING INDEX queue_by_id;
CREATE INDEX queue_ready ON agrun.queue (app, tenant, due, number) WHERE NOT timer;
CREATE INDEX queue_timers ON agrun.queue (app, due) WHERE timer;
CREATE INDEX queue_by_root ON agrun.queue (root, timer, due, number);

-- A key can be longer than an index entry, so it is cut into a head and a tail,
-- and the index holds a hash of the tail.
CREATE TABLE agrun.records (
    run   bigint NOT NULL,
    head  bytea NOT NULL,
    hash  bytea NOT NULL,
    tail  bytea NOT NULL,
    value bytea NOT NULL,
    PRIMARY KEY (run, head, hash)
) WITH (autovacuum_vacuum_scale_factor = 0.05);

CREATE TABLE agrun.mail_keys (
    run   bigint NOT NULL,
    hash  bytea NOT NULL,
    nonce bytea NOT NULL,
    PRIMARY KEY (run, hash)
);

CREATE TABLE agrun.pauses (
    opened timestamptz,
    signal boolean NOT NULL,
    id     text COLLATE "C" NOT NULL,
    app    text COLLATE "C" NOT NULL,
    run    text COLLATE "C" NOT NULL,
    root   text COLLATE "C" NOT NULL,
    tenant text COLLATE "C" NOT NULL,
    body   bytea
);

CREATE UNIQUE INDEX pauses_by_id ON agrun.pauses (id, app COLLATE "POSIX");
ALTER TABLE agrun.pauses REPLICA IDENTITY USING INDEX pauses_by_id;
CREATE INDEX pauses_listed ON agrun.pauses (app, opened, id) WHERE opened IS NOT NULL;
CREATE INDEX pauses_by_run ON agrun.pauses (run);
CREATE INDEX pauses_by_root ON agrun.pauses (root);

CREATE TABLE agrun.cells (
    count  bigint NOT NULL,
    app    text COLLATE "C" NOT NULL,
    space  text COLLATE "C" NOT NULL,
    tenant text COLLATE "C" NOT NULL,
    key    bytea NOT NULL,
    value  bytea,
    PRIMARY KEY (app, space, tenant, key)
) WITH (fillfactor = 80);

-- A space goes with the last root that holds it.
CREATE TABLE agrun.holds (
    space  text COLLATE "C" NOT NULL,
    tenant text COLLATE "C" NOT NULL,
    app    text COLLATE "POSIX" NOT NULL,
    root   text COLLATE "C" NOT NULL,
    PRIMARY KEY (root, space, tenant, app)
);

CREATE INDEX holds_by_space ON agrun.holds (space, tenant);

CREATE FUNCTION agrun.head(key bytea) RETURNS bytea LANGUAGE sql IMMUTABLE AS
$$ SELECT substr(key, 1, 1024) $$;

CREATE FUNCTION agrun.tail(key bytea) RETURNS bytea LANGUAGE sql IMMUTABLE AS
$$ SELECT substr(key, 1025) $$;

CREATE FUNCTION agrun.hash(key bytea) RETURNS bytea LANGUAGE sql IMMUTABLE AS
$$ SELECT CASE WHEN length(key) > 1024 THEN sha256(key) ELSE ''::bytea END $$;

-- stop is the first key past the range, or null.
CREATE FUNCTION agrun.read_records(p_app text, p_run text, p_first bytea, p_stop bytea, p_most bigint)
RETURNS TABLE (o_key bytea, o_value bytea) LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY SELECT c.head || c.tail, c.value FROM agrun.records c
    WHERE c.run = (SELECT number FROM agrun.runs WHERE id = p_run AND app = p_app)
      AND c.head >= agrun.head(p_first) AND c.head <= coalesce(agrun.head(p_stop), decode(repeat('ff', 1024), 'hex'))
      AND c.head || c.tail >= p_first AND (p_stop IS NULL OR c.head || c.tail < p_stop)
    ORDER BY c.head, c.tail LIMIT p_most;
END $$;
