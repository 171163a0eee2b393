-- A writer takes its positions and the last hash from this row, and holds it until it commits. So a
-- tenant's records become visible in order, and a reader that follows them skips none.
CREATE TABLE audit_tenants (
    tenant_id text PRIMARY KEY,
    last_position bigint NOT NULL DEFAULT 0,
    last_hash text NOT NULL DEFAULT '',
    checkpoint_position bigint NOT NULL DEFAULT 0,
    -- How many records are kept, of egress and of all other kinds.
    egress_count bigint NOT NULL DEFAULT 0,
    other_count bigint NOT NULL DEFAULT 0,
    egress_expired_position bigint NOT NULL DEFAULT 0, -- no egress is left up to here
    erased boolean NOT NULL DEFAULT false -- the row stays, so that a late batch adds nothing
);

-- A row of the kind 'expired' stands for all records from `first_position` to its own.
CREATE TABLE audit_records (
    tenant_id text NOT NULL,
    position bigint NOT NULL,
    first_position bigint,
    arrive_time timestamptz NOT NULL,
    kind text NOT NULL,
    sandbox_id text NOT NULL,
    digest text NOT NULL,
    hash text NOT NULL,
    statement text, -- the signed word on an expiry, or else a checkpoint after this record
    -- A purge clears the rest.
    salt text,
    event text, -- a paddock.v1.AuditEvent, as the JSON that was digested
    -- These repeat what `event` says, for filters.
    start_time timestamptz,
    action text,
    outcome text,
    actors text, -- each between two newlines
    uses_secret boolean,
    PRIMARY KEY (tenant_id, position)
);

CREATE INDEX ON audit_records (tenant_id, sandbox_id, position);

-- Deeds that have begun, and whose last word is awaited.
CREATE TABLE audit_deeds (
    tenant_id text NOT NULL,
    deed_id text NOT NULL,
    arrive_time timestamptz NOT NULL,
    event bytea NOT NULL, -- a paddock.v1.AuditEvent
    PRIMARY KEY (tenant_id, deed_id)
);
