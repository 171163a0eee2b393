-- The master key that wraps new keys, whichever replica makes them. It has at most one row.
CREATE TABLE current_master_key (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    id text NOT NULL
);

-- A destroyed key leaves its row behind, so that a late upload cannot make the tenant a new one.
CREATE TABLE tenant_keys (
    tenant_id text PRIMARY KEY, -- empty for the key of the bases; '/authority' for the CA's
    master_key_id text,
    wrapped bytea,
    CHECK ((master_key_id IS NULL) = (wrapped IS NULL))
);

CREATE INDEX ON tenant_keys (master_key_id);

-- It has at most one row.
CREATE TABLE interception_authority (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    certificate text NOT NULL,
    sealed_key bytea NOT NULL
);

CREATE TABLE secrets (
    id text PRIMARY KEY,
    tenant_id text NOT NULL,
    lower_name text COLLATE "C" NOT NULL,
    description bytea NOT NULL, -- a paddock.v1.Secret
    sealed_value bytea NOT NULL,
    sealed_previous bytea NOT NULL, -- of the version before; or empty
    UNIQUE (tenant_id, lower_name)
);

-- The requests that have used a secret with a rate, in the minute from start_time.
CREATE TABLE secret_permits (
    secret_id text PRIMARY KEY REFERENCES secrets ON DELETE CASCADE,
    start_time timestamptz NOT NULL,
    count bigint NOT NULL
);

CREATE TABLE secret_calls (
    tenant_id text NOT NULL,
    key_digest bytea NOT NULL,
    request_digest bytea NOT NULL,
    result bytea NOT NULL, -- the response, which holds no value
    expire_time timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, key_digest)
);

CREATE INDEX ON secret_calls (tenant_id, expire_time);
