-- Chains, scopes and sign-in. A chain is a paddock.v1.Chain, and is null if it has only the row's own
-- link. A scope is a paddock.v1.Scope, and is null if nothing has narrowed it.

ALTER TABLE sandboxes ADD chain bytea, ADD scope bytea;

ALTER TABLE api_keys
    ADD chain bytea,
    ADD scope bytea,
    -- The key that it came from: an agent's maker, or the token that a user signed in with.
    ADD parent_id text COLLATE "C" NOT NULL DEFAULT '',
    -- Stands for the first link of its chain; '' for a key that an admin has made.
    ADD root text COLLATE "C" NOT NULL DEFAULT '',
    -- These two are only for the key that a provider's token stands for.
    ADD provider text COLLATE "C" NOT NULL DEFAULT '',
    ADD sign_in_lifetime_ms bigint NOT NULL DEFAULT 0;
CREATE INDEX api_keys_by_parent ON api_keys (parent_id) WHERE parent_id <> '';
CREATE INDEX api_keys_by_root ON api_keys (tenant_id, root, expire_time) WHERE revoke_time IS NULL;
CREATE INDEX api_keys_of_admins ON api_keys (id) WHERE root = '' AND revoke_time IS NULL;

-- Whoever makes a key holds its parent's row, so this finds every child.
CREATE FUNCTION revoke_children() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE api_keys SET revoke_time = NEW.revoke_time
    WHERE parent_id = NEW.id AND parent_id <> '' AND revoke_time IS NULL;
    RETURN NULL;
END $$;
CREATE TRIGGER revoke_children AFTER UPDATE OF revoke_time ON api_keys FOR EACH ROW
    WHEN (OLD.revoke_time IS NULL AND NEW.revoke_time IS NOT NULL) EXECUTE FUNCTION revoke_children();

CREATE TABLE providers (
    name text COLLATE "C" PRIMARY KEY,
    issuer text NOT NULL UNIQUE,
    provider bytea NOT NULL, -- a paddock.v1.Provider
    revision text NOT NULL, -- a random id that is replaced when that changes
    jwks text NOT NULL,
    read_time timestamptz NOT NULL, -- of that
    -- When a replica last set out to read it again, and whether it is still at that.
    attempt_time timestamptz,
    reading boolean NOT NULL DEFAULT false
);
