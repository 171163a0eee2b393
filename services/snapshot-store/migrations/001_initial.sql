-- A tenant of '' stands for the bases, which all tenants share.

-- Every pack's key ends in this id, so that a store never removes the packs of another database.
CREATE TABLE identity (id text NOT NULL);
INSERT INTO identity VALUES (left(replace(gen_random_uuid()::text, '-', ''), 12));

CREATE TABLE snapshots (
    tenant text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL, -- of a base: <host>/<id>
    root bytea, -- sealed; null once it is dropped
    use_time timestamptz NOT NULL DEFAULT now(), -- when it was written, dropped or, for a base, used
    PRIMARY KEY (tenant, id)
);

-- Uploads and collections in progress. One whose row is gone can change nothing any more.
CREATE TABLE leases (
    id text PRIMARY KEY,
    tenant text NOT NULL,
    collects boolean NOT NULL,
    expire_time timestamptz NOT NULL
);
CREATE UNIQUE INDEX one_collector ON leases (collects) WHERE collects;

CREATE TABLE packs (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    key text COLLATE "C" NOT NULL UNIQUE,
    tenant text COLLATE "C" NOT NULL,
    size bigint NOT NULL,
    chunk_count bigint NOT NULL, -- as written
    damaged boolean NOT NULL DEFAULT false
);
CREATE INDEX packs_by_tenant ON packs (tenant, id);

-- No foreign key, which would double the cost of a row: chunks only ever point at a pack from the
-- statement that adds it.
CREATE TABLE chunks (
    pack bigint NOT NULL,
    condemned boolean NOT NULL DEFAULT false,
    name bytea PRIMARY KEY,
    place bytea NOT NULL -- its block's offset and length, as 32-bit big-endian numbers
);
CREATE INDEX chunks_by_pack ON chunks (pack);

-- One upload can grow `chunks` a thousandfold, long before its statistics say so. These functions
-- keep the planner to the indexes. Lists are passed as records of one size, joined.

CREATE FUNCTION records(list bytea, size int) RETURNS TABLE (number int, record bytea)
LANGUAGE sql IMMUTABLE AS $$
    SELECT i, substr(list, i * size + 1, size) FROM generate_series(0, length(list) / size - 1) i
$$;

CREATE FUNCTION locate_chunks(names bytea)
RETURNS TABLE (number int, key text, place bytea, reusable boolean)
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off AS $$
BEGIN
    RETURN QUERY
    SELECT r.number, p.key, c.place, NOT (c.condemned OR p.damaged)
    FROM records(names, 16) r,
         LATERAL (SELECT * FROM chunks WHERE name = r.record LIMIT 1) c,
         LATERAL (SELECT * FROM packs WHERE id = c.pack LIMIT 1) p;
END $$;

CREATE FUNCTION chunks_of(pack_id bigint) RETURNS SETOF chunks
LANGUAGE sql STABLE SET enable_seqscan = off SET jit = off AS $$
    SELECT * FROM chunks WHERE pack = pack_id
$$;

CREATE FUNCTION condemn_chunks(names bytea, verdict boolean) RETURNS void
LANGUAGE sql SET enable_seqscan = off SET jit = off AS $$
    UPDATE chunks SET condemned = verdict WHERE name = ANY (ARRAY(SELECT record FROM records(names, 16)))
$$;

CREATE FUNCTION remove_condemned_chunks(names bytea) RETURNS void
LANGUAGE sql SET enable_seqscan = off SET jit = off AS $$
    DELETE FROM chunks WHERE condemned AND name = ANY (ARRAY(SELECT record FROM records(names, 16)))
$$;
