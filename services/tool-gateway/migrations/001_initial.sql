-- Every change of a tenant's servers or tools holds its row here, and counts up its revision.
CREATE TABLE tool_tenants (
    id text PRIMARY KEY,
    revision bigint NOT NULL DEFAULT 0,
    erased boolean NOT NULL DEFAULT false
);

CREATE TABLE tool_servers (
    tenant_id text NOT NULL,
    name text COLLATE "C" NOT NULL,
    -- New with each change of the settings, so that nothing started for earlier ones is used.
    version text NOT NULL,
    settings bytea NOT NULL, -- paddock.v1.ToolServer
    create_time timestamptz NOT NULL DEFAULT now(),
    update_time timestamptz NOT NULL DEFAULT now(),
    refresh_time timestamptz NOT NULL DEFAULT now(),
    protocol_version text NOT NULL DEFAULT '',
    warnings text NOT NULL DEFAULT '', -- one on each line
    listing_digest text NOT NULL DEFAULT '',
    PRIMARY KEY (tenant_id, name)
);

CREATE TABLE tools (
    tenant_id text NOT NULL,
    server text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    exposed_name text COLLATE "C" NOT NULL,
    -- As the server last listed it.
    definition text NOT NULL,
    digest text NOT NULL,
    description text NOT NULL,
    keywords text NOT NULL,
    offered boolean NOT NULL DEFAULT true,
    accepted_digest text NOT NULL,
    accepted_definition text NOT NULL DEFAULT '', -- only once `definition` has differed from it
    PRIMARY KEY (tenant_id, server, name),
    UNIQUE (tenant_id, exposed_name),
    FOREIGN KEY (tenant_id, server) REFERENCES tool_servers ON DELETE CASCADE
);

-- The sandboxes of stdio servers, which the replicas share. A server has some before it is stored.
CREATE TABLE tool_sandboxes (
    version text NOT NULL,
    sharer text NOT NULL,
    tenant_id text NOT NULL,
    -- The idempotency key of its create and its setup, so that replicas make it only once.
    ticket text NOT NULL,
    sandbox_id text NOT NULL DEFAULT '',
    use_time timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (version, sharer)
);

CREATE TABLE tool_changes (
    tenant_id text NOT NULL,
    idempotency_key text NOT NULL,
    request_digest text NOT NULL,
    response bytea NOT NULL,
    time timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, idempotency_key)
);
