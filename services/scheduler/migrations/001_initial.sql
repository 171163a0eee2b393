-- Ids and names sort by their bytes, so that pages do not depend on the database's locale.

CREATE TABLE tenants (
    id text COLLATE "C" PRIMARY KEY,
    name text COLLATE "C" NOT NULL UNIQUE,
    create_time timestamptz NOT NULL,
    purge_on_delete boolean NOT NULL DEFAULT false
);

CREATE TABLE api_keys (
    id text COLLATE "C" PRIMARY KEY,
    tenant_id text COLLATE "C" NOT NULL REFERENCES tenants ON DELETE CASCADE,
    name text NOT NULL,
    role integer NOT NULL, -- a paddock.v1.Role
    prefix text NOT NULL,
    hash bytea NOT NULL UNIQUE,
    bootstrap boolean NOT NULL,
    create_time timestamptz NOT NULL,
    revoke_time timestamptz
);
CREATE INDEX api_keys_by_age ON api_keys (tenant_id, create_time, id);

CREATE TABLE hosts (
    id text COLLATE "C" PRIMARY KEY,
    report jsonb NOT NULL, -- its last paddock.internal.v1.Heartbeat, without the sandboxes
    heartbeat_time timestamptz NOT NULL,
    -- The trigger count_usage keeps these two, so that placing a sandbox need not add them up.
    memory_used_mib bigint NOT NULL DEFAULT 0 CHECK (memory_used_mib >= 0),
    sandbox_count integer NOT NULL DEFAULT 0 CHECK (sandbox_count >= 0)
);

-- Here and below, an id that is not set is ''. policy/sandbox.h describes the columns.
CREATE TABLE sandboxes (
    id text COLLATE "C" PRIMARY KEY,
    tenant_id text COLLATE "C" NOT NULL REFERENCES tenants ON DELETE CASCADE,
    template text NOT NULL,
    labels jsonb NOT NULL,
    lifecycle bytea NOT NULL, -- a paddock.v1.Lifecycle
    deletes_on_timeout boolean NOT NULL, -- sandbox_deletes_on_timeout, for queries
    environment bytea NOT NULL, -- sealed
    parent_sandbox_id text COLLATE "C" NOT NULL,
    parent_snapshot_id text COLLATE "C" NOT NULL,
    create_time timestamptz NOT NULL,

    state text NOT NULL,
    failure text NOT NULL,
    vcpus integer NOT NULL,
    memory_mib integer NOT NULL,
    disk_mib integer NOT NULL,
    timeout_ms bigint NOT NULL,
    expire_time timestamptz,
    has_vm boolean NOT NULL,
    host_id text COLLATE "C" NOT NULL,
    runtime text NOT NULL,
    generation integer NOT NULL,

    origin_id text COLLATE "C" NOT NULL,
    head_id text COLLATE "C" NOT NULL,
    last_snapshot_id text COLLATE "C" NOT NULL,
    pause_snapshot_id text COLLATE "C" NOT NULL,
    paused_disk_only boolean NOT NULL,
    snapshot_time timestamptz,
    setbacks integer NOT NULL,
    retry_time timestamptz,

    operation bytea, -- a paddock.internal.v1.Operation
    claim text NOT NULL,
    claim_time timestamptz,
    update_time timestamptz NOT NULL,
    revision bigint NOT NULL,
    review_time timestamptz -- when some of its history may expire
);
CREATE INDEX sandboxes_by_age ON sandboxes (tenant_id, create_time, id) WHERE state <> 'deleted';
CREATE INDEX sandboxes_by_deadline ON sandboxes (expire_time) WHERE state <> 'deleted';
CREATE INDEX sandboxes_by_host ON sandboxes (host_id) WHERE has_vm;
CREATE INDEX sandboxes_by_origin ON sandboxes (origin_id) WHERE has_vm;
CREATE INDEX sandboxes_by_review ON sandboxes (review_time) WHERE review_time IS NOT NULL;
CREATE INDEX sandboxes_busy ON sandboxes (id) WHERE operation IS NOT NULL;
CREATE INDEX sandboxes_deleted ON sandboxes (update_time) WHERE state = 'deleted';

CREATE FUNCTION count_usage() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF OLD.has_vm THEN
        UPDATE hosts SET memory_used_mib = memory_used_mib - OLD.memory_mib,
                         sandbox_count = sandbox_count - 1 WHERE id = OLD.host_id;
    END IF;
    IF NEW.has_vm THEN
        UPDATE hosts SET memory_used_mib = memory_used_mib + NEW.memory_mib,
                         sandbox_count = sandbox_count + 1 WHERE id = NEW.host_id;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER count_usage AFTER INSERT OR DELETE ON sandboxes
    FOR EACH ROW EXECUTE FUNCTION count_usage();
CREATE TRIGGER count_usage_again AFTER UPDATE ON sandboxes FOR EACH ROW
    WHEN ((OLD.has_vm, OLD.host_id, OLD.memory_mib) <> (NEW.has_vm, NEW.host_id, NEW.memory_mib))
    EXECUTE FUNCTION count_usage();

-- Operations that have ended and that a caller may ask after.
CREATE TABLE outcomes (
    id text COLLATE "C" PRIMARY KEY,
    operation bytea NOT NULL, -- a paddock.internal.v1.Operation
    end_time timestamptz NOT NULL
);
CREATE INDEX outcomes_by_age ON outcomes (end_time);

-- A row goes only once the store has dropped the snapshot, so it may outlast its tenant.
CREATE TABLE snapshots (
    id text COLLATE "C" PRIMARY KEY,
    data_id text COLLATE "C" NOT NULL,
    tenant_id text COLLATE "C" NOT NULL,
    sandbox_id text COLLATE "C" NOT NULL,
    kind integer NOT NULL, -- a paddock.v1.SnapshotKind
    name text COLLATE "C" NOT NULL,
    create_time timestamptz NOT NULL,
    disk_only boolean NOT NULL,
    vcpus integer NOT NULL,
    memory_mib integer NOT NULL,
    disk_mib integer NOT NULL,
    template text NOT NULL,
    runtime text NOT NULL,
    parent_id text COLLATE "C" NOT NULL,
    stored_bytes bigint NOT NULL,
    stall_us bigint NOT NULL,
    host_ids text[] NOT NULL, -- those that took or used it, the latest first
    -- pending: a host is taking it. ready: users see it. hidden: it goes once nothing needs it.
    state text NOT NULL,
    erase boolean NOT NULL DEFAULT false, -- its pages are then to go at once
    inherited_bytes bigint NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX snapshots_by_name ON snapshots (tenant_id, name) WHERE name <> '';
CREATE INDEX snapshots_by_age ON snapshots (tenant_id, create_time, id);
CREATE INDEX snapshots_by_sandbox ON snapshots (sandbox_id, create_time);
CREATE INDEX snapshots_by_data ON snapshots (data_id) WHERE data_id <> id;
CREATE INDEX snapshots_hidden ON snapshots (tenant_id) WHERE state = 'hidden';

-- Copies of dropped snapshots that hosts have yet to remove.
CREATE TABLE evictions (
    host_id text COLLATE "C",
    snapshot_id text COLLATE "C",
    create_time timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (host_id, snapshot_id)
);

-- Tenants whose dead pages the store has yet to erase.
CREATE TABLE erasures (
    position bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant_id text COLLATE "C" NOT NULL
);

CREATE TABLE idempotency_keys (
    key_digest bytea PRIMARY KEY, -- of the tenant and the key
    request_digest bytea NOT NULL,
    result bytea NOT NULL, -- the response, sealed, because it may hold a secret
    expire_time timestamptz NOT NULL
);
CREATE INDEX idempotency_keys_by_deadline ON idempotency_keys (expire_time);

-- Events on their way to NATS.
CREATE TABLE outbox (
    position bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    subject text NOT NULL,
    message_id text NOT NULL,
    payload bytea NOT NULL
);
