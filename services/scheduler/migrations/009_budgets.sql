-- Budgets. A tree is a sandbox and its copies, and goes by the id of the first. Triggers keep trees
-- and compute time, so that an older replica beside this one passes neither by.

ALTER TABLE sandboxes
    ADD tree_id text COLLATE "C" NOT NULL DEFAULT '',
    -- Each sandbox counts for itself, so that the starts of a tree's sandboxes wait for no one row.
    ADD compute_us bigint NOT NULL DEFAULT 0, -- times its vCPUs, up to the next
    ADD running_since timestamptz;
UPDATE sandboxes SET tree_id = id, running_since = CASE WHEN state = 'running' THEN now() END;
CREATE INDEX sandboxes_by_tree ON sandboxes (tree_id);

CREATE TABLE budgets (
    tree_id text COLLATE "C" PRIMARY KEY,
    tenant_id text COLLATE "C" NOT NULL REFERENCES tenants ON DELETE CASCADE,
    budget bytea NOT NULL, -- a paddock.v1.Budget
    revision bigint NOT NULL DEFAULT 0,
    max_compute_us bigint, -- repeats what that says, for queries
    -- What to add to its sandboxes' compute time: that of purged ones, less that from before the
    -- first limit. Null until there has been one.
    compute_offset_us bigint
);
CREATE INDEX budgets_by_tenant ON budgets (tenant_id);

CREATE FUNCTION join_tree() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.tree_id = coalesce((SELECT tree_id FROM sandboxes WHERE id = NEW.parent_sandbox_id), NEW.id);
    RETURN NEW;
END $$;
CREATE TRIGGER join_tree BEFORE INSERT ON sandboxes FOR EACH ROW
    WHEN (NEW.tree_id = '') EXECUTE FUNCTION join_tree();

CREATE FUNCTION compute_so_far(own sandboxes) RETURNS bigint LANGUAGE sql AS $$
    SELECT own.compute_us + own.vcpus *
           greatest(extract(epoch FROM clock_timestamp() - own.running_since) * 1000000, 0)::bigint
$$;

CREATE FUNCTION compute_of_tree(tree text) RETURNS bigint LANGUAGE sql STABLE AS $$
    SELECT coalesce(sum(compute_so_far(own)), 0)::bigint FROM sandboxes own WHERE tree_id = tree
$$;

CREATE FUNCTION count_compute() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.compute_us = compute_so_far(OLD);
    NEW.running_since = CASE WHEN NEW.state = 'running' THEN clock_timestamp() END;
    RETURN NEW;
END $$;
CREATE TRIGGER count_compute BEFORE UPDATE ON sandboxes FOR EACH ROW
    WHEN ((OLD.state = 'running') <> (NEW.state = 'running')) EXECUTE FUNCTION count_compute();

CREATE FUNCTION keep_compute() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE budgets SET compute_offset_us = compute_offset_us + compute_so_far(OLD)
    WHERE tree_id = OLD.tree_id;
    RETURN NULL;
END $$;
CREATE TRIGGER keep_compute AFTER DELETE ON sandboxes
    FOR EACH ROW EXECUTE FUNCTION keep_compute();
