-- A writer takes its positions from this row and holds it until it commits. So a tenant's entries
-- become visible in the order of their positions, and a reader that follows them skips none.
CREATE TABLE egress_tenants (
    tenant_id text PRIMARY KEY,
    last_position bigint NOT NULL,
    erased boolean NOT NULL DEFAULT false -- the row stays, so that a late batch adds nothing
);

CREATE TABLE egress_log (
    tenant_id text NOT NULL,
    position bigint NOT NULL,
    arrive_time timestamptz NOT NULL,
    -- These three repeat what `entry` says, for filters.
    start_time timestamptz NOT NULL,
    sandbox_id text NOT NULL,
    verdict smallint NOT NULL,
    entry bytea NOT NULL, -- a paddock.v1.EgressLogEntry
    PRIMARY KEY (tenant_id, position)
);

CREATE INDEX ON egress_log (tenant_id, sandbox_id, position);

-- The batches that have been stored, for as long as a gateway could send them again.
CREATE TABLE egress_batches (
    host_id text NOT NULL,
    batch_id text NOT NULL,
    arrive_time timestamptz NOT NULL,
    PRIMARY KEY (host_id, batch_id)
);

CREATE INDEX ON egress_batches (arrive_time);
