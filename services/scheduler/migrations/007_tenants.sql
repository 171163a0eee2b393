-- Owners, keys that expire, quotas and usage. Triggers keep the last two, so that no way of
-- starting a VM can pass them by, in this release or in an older replica beside it.

ALTER TABLE api_keys ADD owner text NOT NULL DEFAULT '', ADD expire_time timestamptz;

ALTER TABLE sandboxes
    ADD owner text NOT NULL DEFAULT '',
    -- Its VM has ended and an operation or a recovery will start another, so it keeps its share of
    -- the quota.
    ADD between_vms boolean NOT NULL DEFAULT false;

CREATE FUNCTION note_between_vms() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.between_vms = NOT OLD.between_vms;
    RETURN NEW;
END $$;
CREATE TRIGGER note_between_vms BEFORE UPDATE ON sandboxes FOR EACH ROW
    WHEN (OLD.between_vms <>
          ((OLD.has_vm OR OLD.between_vms) AND NOT NEW.has_vm AND
           (NEW.operation IS NOT NULL OR (NEW.state = 'paused' AND NEW.retry_time IS NOT NULL))))
    EXECUTE FUNCTION note_between_vms();

-- Only a tenant that was given a quota has a row, so the others' creates wait for none.
CREATE TABLE quotas (
    tenant_id text COLLATE "C" PRIMARY KEY REFERENCES tenants ON DELETE CASCADE,
    -- In the order of paddock.v1.Quota. Null is no limit.
    max_sandboxes bigint,
    max_vcpus bigint,
    max_memory_mib bigint,
    max_stored_bytes bigint,
    max_calls_per_second bigint,
    -- quota_use, kept up by enforce_quota.
    sandboxes bigint NOT NULL,
    vcpus bigint NOT NULL,
    memory_mib bigint NOT NULL,
    -- Of max_stored_bytes: here, and as the store has confirmed it.
    storage_revision bigint NOT NULL DEFAULT 0,
    delivered_revision bigint NOT NULL DEFAULT 0
);

CREATE FUNCTION quota_use(tenant text, OUT sandboxes bigint, OUT vcpus bigint, OUT memory_mib bigint)
LANGUAGE sql STABLE AS $$
    SELECT count(*) FILTER (WHERE NOT for_build),
           coalesce(sum(vcpus) FILTER (WHERE has_vm OR between_vms), 0),
           coalesce(sum(memory_mib) FILTER (WHERE has_vm OR between_vms), 0)
    FROM sandboxes WHERE tenant_id = tenant AND state <> 'deleted'
$$;

-- Makes the tenant's row. The lock waits for the commits that found none, which are then counted.
CREATE FUNCTION open_quota(tenant text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM quotas WHERE tenant_id = tenant) THEN
        PERFORM pg_advisory_xact_lock(hashtext('paddock quotas'), hashtext(tenant));
        INSERT INTO quotas (tenant_id, sandboxes, vcpus, memory_mib)
        SELECT tenant, * FROM quota_use(tenant) ON CONFLICT DO NOTHING;
    END IF;
END $$;

-- Only growth is refused, so a tenant that is over a lowered quota can come down to it.
CREATE FUNCTION check_quota(added bigint, used bigint, most bigint, unit text, remedy text)
RETURNS void LANGUAGE plpgsql STRICT AS $$
BEGIN
    IF added > 0 AND used > most THEN
        RAISE SQLSTATE 'PD001' USING MESSAGE = format(
            'the tenant would pass its quota of %s %s; %s, or ask the operator to raise it',
            most, unit, remedy);
    END IF;
END $$;

CREATE FUNCTION enforce_quota() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    held integer = coalesce(OLD.has_vm OR OLD.between_vms, false)::integer;
    holds integer = (NEW.has_vm OR NEW.between_vms)::integer;
    more_sandboxes integer = (NEW.state <> 'deleted' AND NOT NEW.for_build)::integer -
                             coalesce(OLD.state <> 'deleted' AND NOT OLD.for_build, false)::integer;
    more_vcpus integer = holds * NEW.vcpus - held * coalesce(OLD.vcpus, 0);
    more_memory integer = holds * NEW.memory_mib - held * coalesce(OLD.memory_mib, 0);
    own quotas;
BEGIN
    PERFORM pg_advisory_xact_lock_shared(hashtext('paddock quotas'), hashtext(NEW.tenant_id));
    UPDATE quotas SET sandboxes = sandboxes + more_sandboxes, vcpus = vcpus + more_vcpus,
                      memory_mib = memory_mib + more_memory
    WHERE tenant_id = NEW.tenant_id RETURNING * INTO own;
    IF FOUND THEN
        PERFORM check_quota(more_sandboxes, own.sandboxes, own.max_sandboxes, 'sandboxes',
                            'delete some'),
                check_quota(more_vcpus, own.vcpus, own.max_vcpus, 'vCPUs',
                            'pause or delete sandboxes'),
                check_quota(more_memory, own.memory_mib, own.max_memory_mib, 'MiB of memory',
                            'pause or delete sandboxes');
    END IF;
    RETURN NULL;
END $$;

-- They run at the commit, so the tenant's row is the last to be locked. Rows are removed only once
-- they are deleted sandboxes, or with their tenant.
CREATE CONSTRAINT TRIGGER enforce_quota AFTER INSERT ON sandboxes
    INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION enforce_quota();
CREATE CONSTRAINT TRIGGER enforce_quota_again AFTER UPDATE ON sandboxes
    INITIALLY DEFERRED FOR EACH ROW
    WHEN ((OLD.state = 'deleted', OLD.has_vm OR OLD.between_vms, OLD.vcpus, OLD.memory_mib) <>
          (NEW.state = 'deleted', NEW.has_vm OR NEW.between_vms, NEW.vcpus, NEW.memory_mib))
    EXECUTE FUNCTION enforce_quota();

-- From `time` on, the tenant uses this much more, or less. Writers only append, and so wait for
-- nobody; book_usage adds the rows up.
CREATE TABLE usage_changes (
    tenant_id text COLLATE "C" NOT NULL,
    time timestamptz NOT NULL,
    sandboxes bigint NOT NULL,
    vcpus bigint NOT NULL,
    memory_mib bigint NOT NULL,
    stored_bytes bigint NOT NULL
);
INSERT INTO usage_changes
SELECT tenant_id, now(), 1, vcpus, memory_mib, 0 FROM sandboxes WHERE state = 'running';

CREATE FUNCTION meter_sandbox() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF OLD.state = 'running' THEN
        INSERT INTO usage_changes
        VALUES (OLD.tenant_id, clock_timestamp(), -1, -OLD.vcpus, -OLD.memory_mib, 0);
    END IF;
    IF NEW.state = 'running' THEN
        INSERT INTO usage_changes
        VALUES (NEW.tenant_id, clock_timestamp(), 1, NEW.vcpus, NEW.memory_mib, 0);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER meter_new_sandbox AFTER INSERT ON sandboxes FOR EACH ROW
    WHEN (NEW.state = 'running') EXECUTE FUNCTION meter_sandbox();
CREATE TRIGGER meter_sandbox AFTER UPDATE ON sandboxes FOR EACH ROW
    WHEN ((OLD.state = 'running', OLD.vcpus, OLD.memory_mib) <>
          (NEW.state = 'running', NEW.vcpus, NEW.memory_mib))
    EXECUTE FUNCTION meter_sandbox();
CREATE TRIGGER meter_removed_sandbox AFTER DELETE ON sandboxes FOR EACH ROW
    WHEN (OLD.state = 'running') EXECUTE FUNCTION meter_sandbox();

-- What the store and the governor last said. A row outlasts its tenant, as its usage does.
CREATE TABLE meters (
    tenant_id text COLLATE "C" PRIMARY KEY,
    tenant_name text NOT NULL,
    delete_time timestamptz,
    stored_bytes bigint NOT NULL DEFAULT 0,
    sent_bytes bigint NOT NULL DEFAULT 0,
    received_bytes bigint NOT NULL DEFAULT 0
);
INSERT INTO meters SELECT id, name FROM tenants;

-- Whoever changes `meters` or `usage_hours` calls this first.
CREATE FUNCTION lock_meters() RETURNS void LANGUAGE sql AS $$
    SELECT pg_advisory_xact_lock(hashtext('paddock meters'))
$$;

CREATE FUNCTION meter_tenant() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'INSERT' THEN
        INSERT INTO meters VALUES (NEW.id, NEW.name);
    ELSE
        PERFORM lock_meters();
        INSERT INTO usage_changes
        SELECT tenant_id, clock_timestamp(), 0, 0, 0, -stored_bytes FROM meters
        WHERE tenant_id = OLD.id;
        UPDATE meters SET delete_time = now(), stored_bytes = 0 WHERE tenant_id = OLD.id;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER meter_tenant AFTER INSERT OR DELETE ON tenants
    FOR EACH ROW EXECUTE FUNCTION meter_tenant();

CREATE TABLE usage_hours (
    tenant_id text COLLATE "C",
    hour timestamptz,
    sandbox_seconds numeric NOT NULL DEFAULT 0,
    vcpu_seconds numeric NOT NULL DEFAULT 0,
    memory_mib_seconds numeric NOT NULL DEFAULT 0,
    stored_byte_seconds numeric NOT NULL DEFAULT 0,
    sent_bytes bigint NOT NULL DEFAULT 0,
    received_bytes bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (tenant_id, hour)
);
CREATE INDEX usage_by_hour ON usage_hours (hour);

-- Books each change from its time up to `until`, and leaves one row that has their sum from then on.
-- So a change that commits late still counts from its own time. `tenant` is null for all.
CREATE FUNCTION book_usage(tenant text, until timestamptz) RETURNS void LANGUAGE sql AS $$
    SELECT lock_meters();
    WITH taken AS (
        DELETE FROM usage_changes WHERE time <= until AND coalesce(tenant_id = tenant, true)
        RETURNING *
    ), carried AS (
        INSERT INTO usage_changes
        SELECT tenant_id, until, sum(sandboxes), sum(vcpus), sum(memory_mib), sum(stored_bytes)
        FROM taken GROUP BY tenant_id
        HAVING (sum(sandboxes), sum(vcpus), sum(memory_mib), sum(stored_bytes)) <> (0, 0, 0, 0)
    )
    INSERT INTO usage_hours AS own
    SELECT tenant_id, hour, sum(sandboxes * seconds), sum(vcpus * seconds),
           sum(memory_mib * seconds), sum(stored_bytes * seconds)
    FROM taken, generate_series(date_trunc('hour', time, 'UTC'), until, '1 hour') AS hour,
         CAST(extract(epoch FROM least(hour + '1 hour', until) - greatest(hour, time)) AS numeric)
             AS seconds
    GROUP BY tenant_id, hour
    HAVING (sum(sandboxes * seconds), sum(stored_bytes * seconds)) <> (0, 0)
    ON CONFLICT (tenant_id, hour) DO UPDATE SET
        sandbox_seconds = own.sandbox_seconds + excluded.sandbox_seconds,
        vcpu_seconds = own.vcpu_seconds + excluded.vcpu_seconds,
        memory_mib_seconds = own.memory_mib_seconds + excluded.memory_mib_seconds,
        stored_byte_seconds = own.stored_byte_seconds + excluded.stored_byte_seconds
$$;
