-- How far the scheduler's events have been read.
CREATE TABLE monitor_cursor (position bigint NOT NULL);
INSERT INTO monitor_cursor VALUES (0);

-- A writer takes its positions from this row and holds it until it commits, so a reader that
-- follows them skips none. They start at the time in microseconds: if a row expires and is made
-- again, old page tokens still work.
CREATE TABLE monitored_sandboxes (
    sandbox_id text PRIMARY KEY,
    tenant_id text NOT NULL,
    last_entry bigint NOT NULL,
    last_sample bigint NOT NULL DEFAULT 0,
    update_time timestamptz NOT NULL,
    delete_time timestamptz,
    erased boolean NOT NULL DEFAULT false -- the row stays, so that a late report adds nothing
);

CREATE INDEX ON monitored_sandboxes (tenant_id, delete_time);

CREATE TABLE monitor_erased_tenants (tenant_id text PRIMARY KEY);

-- The hosts that may report on a sandbox.
CREATE TABLE monitor_hosts (
    sandbox_id text REFERENCES monitored_sandboxes ON DELETE CASCADE,
    host_id text,
    leave_time timestamptz,
    last_report bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (sandbox_id, host_id)
);

CREATE TABLE sandbox_log (
    sandbox_id text REFERENCES monitored_sandboxes ON DELETE CASCADE,
    position bigint,
    time timestamptz NOT NULL,
    level smallint NOT NULL,
    source smallint NOT NULL,
    message text NOT NULL,
    rest bytea NOT NULL, -- a paddock.v1.SandboxLogEntry without its message
    PRIMARY KEY (sandbox_id, position)
);

CREATE INDEX ON sandbox_log (time);

CREATE TABLE sandbox_samples (
    sandbox_id text REFERENCES monitored_sandboxes ON DELETE CASCADE,
    position bigint,
    time timestamptz NOT NULL,
    duration_ms bigint NOT NULL,
    vcpus bigint NOT NULL,
    cpu_millionths bigint NOT NULL,
    memory_used bigint NOT NULL,
    memory_cache bigint NOT NULL,
    memory_total bigint NOT NULL,
    disk_used bigint NOT NULL,
    disk_total bigint NOT NULL,
    disk_read bigint NOT NULL,
    disk_written bigint NOT NULL,
    network_received bigint NOT NULL,
    network_sent bigint NOT NULL,
    PRIMARY KEY (sandbox_id, position)
);

CREATE INDEX ON sandbox_samples (time);
