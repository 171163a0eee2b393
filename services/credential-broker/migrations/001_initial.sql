-- The master key that wraps new keys, whichever replica makes them. It has at most one row.
CREATE TABLE current_master_key (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    id text NOT NULL
);

-- A destroyed key leaves its row behind, so that a late upload cannot make the tenant a new one.
CREATE TABLE tenant_keys (
    tenant_id text PRIMARY KEY, -- empty for the key of the bases
    master_key_id text,
    wrapped bytea,
    CHECK ((master_key_id IS NULL) = (wrapped IS NULL))
);

CREATE INDEX ON tenant_keys (master_key_id);
