-- Each change through the API locks its tenant's row. An erased tenant's stays, and refuses more.
CREATE TABLE builder_tenants (
    id text PRIMARY KEY,
    erased boolean NOT NULL DEFAULT false,
    upload_secret bytea -- signs its upload tokens; made when the first is asked for
);

CREATE TABLE builder_calls (
    tenant_id text NOT NULL,
    idempotency_key text NOT NULL,
    request_digest text NOT NULL,
    response bytea NOT NULL,
    create_time timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, idempotency_key)
);

CREATE INDEX ON builder_calls (create_time);

-- The snapshots that the scheduler keeps for the builder. One that no row refers to is released.
CREATE TABLE held_snapshots (
    id text PRIMARY KEY,
    tenant_id text NOT NULL,
    disk_mib bigint NOT NULL
);

CREATE INDEX ON held_snapshots (tenant_id);

-- One replica's attempt at a piece of work. Deleting the row stops it. An outcome stays for a few
-- minutes, for those who waited.
CREATE TABLE builder_jobs (
    id text PRIMARY KEY,
    tenant_id text NOT NULL,
    key text NOT NULL,
    lease_end timestamptz NOT NULL,
    end_time timestamptz,
    code bigint, -- gRPC's
    reason text,
    result text -- or the error's message
);

CREATE UNIQUE INDEX ON builder_jobs (tenant_id, key) WHERE end_time IS NULL;
CREATE INDEX ON builder_jobs (tenant_id, key, end_time);

CREATE TABLE job_pins (
    job_id text REFERENCES builder_jobs ON DELETE CASCADE,
    snapshot_id text REFERENCES held_snapshots,
    PRIMARY KEY (job_id, snapshot_id)
);

CREATE INDEX ON job_pins (snapshot_id);

CREATE TABLE uploads (
    tenant_id text NOT NULL,
    key text NOT NULL,
    digest text NOT NULL,
    size bigint NOT NULL,
    snapshot_id text NOT NULL REFERENCES held_snapshots,
    use_time timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, key)
);

CREATE INDEX ON uploads (snapshot_id);

-- The disk after each step.
CREATE TABLE cached_steps (
    tenant_id text NOT NULL,
    key text NOT NULL,
    snapshot_id text NOT NULL REFERENCES held_snapshots,
    use_time timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, key)
);

CREATE INDEX ON cached_steps (snapshot_id);

CREATE TABLE conversions (
    tenant_id text NOT NULL,
    key text COLLATE "C" NOT NULL,
    digest text NOT NULL,
    snapshot_id text NOT NULL REFERENCES held_snapshots,
    config bytea NOT NULL, -- a paddock.v1.TemplateConfig
    seed text NOT NULL,
    layer_bytes bigint NOT NULL,
    stored_bytes bigint NOT NULL,
    uses bigint NOT NULL DEFAULT 0, -- counted only as far as it matters
    create_time timestamptz NOT NULL DEFAULT now(),
    use_time timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, key)
);

CREATE INDEX ON conversions (snapshot_id);
CREATE INDEX ON conversions (tenant_id, seed);

-- What a reference stood for when it was last looked up. The conversion may be yet to come.
CREATE TABLE image_names (
    tenant_id text NOT NULL,
    name text NOT NULL,
    key text COLLATE "C" NOT NULL,
    pinned text NOT NULL,
    digest text NOT NULL,
    update_time timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, name)
);

CREATE INDEX ON image_names (tenant_id, key);
CREATE INDEX ON image_names (tenant_id, digest);

-- A disk that was booted and started. The seed covers the disk, its config and its policy.
CREATE TABLE memories (
    tenant_id text NOT NULL,
    seed text NOT NULL,
    shape text NOT NULL,
    runtime text NOT NULL,
    snapshot_id text NOT NULL REFERENCES held_snapshots,
    use_time timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, seed, shape, runtime)
);

CREATE INDEX ON memories (snapshot_id);

CREATE TABLE templates (
    id text PRIMARY KEY,
    tenant_id text NOT NULL,
    name text COLLATE "C" NOT NULL,
    create_time timestamptz NOT NULL DEFAULT now(),
    update_time timestamptz NOT NULL DEFAULT now(),
    UNIQUE (tenant_id, name)
);

CREATE TABLE builds (
    id text COLLATE "C" PRIMARY KEY,
    tenant_id text NOT NULL,
    template_id text REFERENCES templates ON DELETE CASCADE, -- null for a pull
    tags text[] NOT NULL,
    state bigint NOT NULL, -- a paddock.v1.BuildState
    recipe bytea NOT NULL, -- a paddock.v1.Recipe, without credentials
    had_credentials boolean NOT NULL,
    attempts bigint NOT NULL DEFAULT 0,
    summary bytea NOT NULL, -- a paddock.v1.Build, with what has no column
    -- These four are set once it has succeeded.
    config bytea,
    snapshot_id text REFERENCES held_snapshots,
    seed text,
    shape text,
    create_time timestamptz NOT NULL DEFAULT clock_timestamp(),
    start_time timestamptz,
    end_time timestamptz,
    use_time timestamptz NOT NULL DEFAULT now()
);

CREATE INDEX ON builds (tenant_id, create_time, id);
CREATE INDEX ON builds (tenant_id) WHERE end_time IS NULL;
CREATE INDEX ON builds (tenant_id, seed);
CREATE INDEX ON builds (template_id);
CREATE INDEX ON builds (snapshot_id);

CREATE TABLE template_tags (
    template_id text REFERENCES templates ON DELETE CASCADE,
    name text COLLATE "C",
    build_id text COLLATE "C" NOT NULL REFERENCES builds DEFERRABLE INITIALLY DEFERRED,
    update_time timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (template_id, name)
);

CREATE INDEX ON template_tags (build_id);

CREATE TABLE build_log (
    build_id text COLLATE "C" REFERENCES builds ON DELETE CASCADE,
    position bigint,
    entry bytea NOT NULL, -- a paddock.v1.BuildLogEntry
    PRIMARY KEY (build_id, position)
);
