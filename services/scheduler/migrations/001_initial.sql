-- Ids and names sort by their bytes, so that pages do not depend on the database's locale.

CREATE TABLE tenants (
    id text COLLATE "C" PRIMARY KEY,
    name text COLLATE "C" NOT NULL UNIQUE,
    create_time timestamptz NOT NULL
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

CREATE TABLE sandboxes (
    id text COLLATE "C" PRIMARY KEY,
    tenant_id text COLLATE "C" NOT NULL REFERENCES tenants ON DELETE CASCADE,
    template text NOT NULL,
    vcpus integer NOT NULL,
    memory_mib integer NOT NULL,
    disk_mib integer NOT NULL,
    labels jsonb NOT NULL,
    timeout_ms bigint NOT NULL, -- as the create asked; -1 for none
    create_time timestamptz NOT NULL,
    host_id text COLLATE "C" NOT NULL,
    runtime text NOT NULL,
    generation integer NOT NULL,
    state text NOT NULL,
    has_vm boolean NOT NULL GENERATED ALWAYS AS (state IN ('starting', 'running')) STORED,
    failure text NOT NULL,
    pooled boolean NOT NULL,
    start_time timestamptz,
    expire_time timestamptz,
    update_time timestamptz NOT NULL,
    revision bigint NOT NULL
);
CREATE INDEX sandboxes_by_age ON sandboxes (tenant_id, create_time, id) WHERE state <> 'deleted';
CREATE INDEX sandboxes_by_deadline ON sandboxes (expire_time) WHERE state <> 'deleted';
CREATE INDEX sandboxes_by_host ON sandboxes (host_id) WHERE has_vm;
CREATE INDEX sandboxes_starting ON sandboxes (create_time) WHERE state = 'starting';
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
