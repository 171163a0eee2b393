-- Placement by vCPUs and by what a snapshot's memory needs, from a cache of the hosts.

-- First, so that no sandbox changes until the new count is in place.
DROP TRIGGER count_usage_again ON sandboxes;

ALTER TABLE hosts
    ADD vcpus_used integer NOT NULL DEFAULT 0 CHECK (vcpus_used >= 0),
    -- Tells a replica whether its copy of the report still holds.
    ADD report_hash bigint GENERATED ALWAYS AS (jsonb_hash_extended(report, 0)) STORED,
    -- Each heartbeat and each placement rewrites the row, which is cheap within its page.
    SET (fillfactor = 20);
UPDATE hosts SET vcpus_used =
    (SELECT coalesce(sum(vcpus), 0) FROM sandboxes WHERE has_vm AND host_id = hosts.id);

CREATE OR REPLACE FUNCTION count_usage() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF OLD.has_vm THEN
        UPDATE hosts SET memory_used_mib = memory_used_mib - OLD.memory_mib,
                         vcpus_used = vcpus_used - OLD.vcpus,
                         sandbox_count = sandbox_count - 1 WHERE id = OLD.host_id;
    END IF;
    IF NEW.has_vm THEN
        UPDATE hosts SET memory_used_mib = memory_used_mib + NEW.memory_mib,
                         vcpus_used = vcpus_used + NEW.vcpus,
                         sandbox_count = sandbox_count + 1 WHERE id = NEW.host_id;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER count_usage_again AFTER UPDATE ON sandboxes FOR EACH ROW
    WHEN ((OLD.has_vm, OLD.host_id, OLD.memory_mib, OLD.vcpus) <>
          (NEW.has_vm, NEW.host_id, NEW.memory_mib, NEW.vcpus))
    EXECUTE FUNCTION count_usage();

-- A paddock.internal.v1.Platform; null where its host did not say.
ALTER TABLE snapshots ADD platform bytea;
