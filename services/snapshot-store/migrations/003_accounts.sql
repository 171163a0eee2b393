-- catalog/accounts.h says what counts. Whatever adds to a tenant's bytes under a quota holds this
-- row from its check to its commit.
CREATE TABLE accounts (
    tenant text COLLATE "C" PRIMARY KEY,
    snapshot_bytes bigint NOT NULL DEFAULT 0,
    quota bigint,
    quota_revision bigint NOT NULL DEFAULT 0,
    recount_due boolean NOT NULL DEFAULT false, -- a snapshot has been dropped since the last
    recount_time timestamptz NOT NULL DEFAULT 'epoch'
);
CREATE INDEX accounts_to_recount ON accounts (recount_time) WHERE recount_due;

-- The next collection takes out the packs of volumes.
INSERT INTO accounts (tenant, snapshot_bytes)
SELECT tenant, sum(size) FROM packs WHERE tenant <> '' GROUP BY tenant;

-- Whether it was written for a snapshot, and counted then.
ALTER TABLE packs ADD charged boolean NOT NULL DEFAULT true;

-- As locate_chunks. Under a quota, a snapshot stores a volume's pages again: they would otherwise
-- count for nothing once the volume's file is deleted.
CREATE FUNCTION locate_charged_chunks(names bytea)
RETURNS TABLE (number int, key text, place bytea, reusable boolean)
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off AS $$
BEGIN
    RETURN QUERY
    SELECT r.number, p.key, c.place, NOT (c.condemned OR p.damaged) AND
           (p.charged OR (SELECT quota FROM accounts WHERE tenant = p.tenant) IS NULL)
    FROM records(names, 16) r,
         LATERAL (SELECT * FROM chunks WHERE name = r.record LIMIT 1) c,
         LATERAL (SELECT * FROM packs WHERE id = c.pack LIMIT 1) p;
END $$;

CREATE FUNCTION stored_bytes(whose text) RETURNS bigint LANGUAGE sql STABLE AS $$
    SELECT coalesce((SELECT snapshot_bytes FROM accounts WHERE tenant = whose), 0) +
           (SELECT coalesce(sum(used_bytes), 0)::bigint FROM volumes
            WHERE tenant = whose AND name IS NOT NULL)
$$;

-- Null without a quota, and negative over it. The sum has a statement of its own, so that it sees
-- what the last holder of the row committed.
CREATE FUNCTION lock_storage_room(whose text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    most bigint;
BEGIN
    SELECT quota INTO most FROM accounts WHERE tenant = whose AND quota IS NOT NULL FOR UPDATE;
    IF most IS NULL THEN
        RETURN NULL;
    END IF;
    SELECT most - stored_bytes(whose) INTO most;
    RETURN most;
END $$;

CREATE FUNCTION charge_snapshot_bytes(whose text, bytes bigint, may_refuse boolean) RETURNS void
LANGUAGE plpgsql STRICT AS $$
DECLARE
    most bigint;
BEGIN
    INSERT INTO accounts AS own (tenant, snapshot_bytes) VALUES (whose, bytes)
    ON CONFLICT (tenant) DO UPDATE SET snapshot_bytes = own.snapshot_bytes + bytes
    RETURNING quota INTO most;
    IF may_refuse AND lock_storage_room(whose) < 0 THEN
        RAISE SQLSTATE 'PD001' USING MESSAGE = format(
            'the tenant would pass its quota of %s stored bytes; delete snapshots or files, or '
            'ask the operator to raise it', most);
    END IF;
END $$;
