-- What is marked as sealed is an envelope under the tenant's key, which only the broker stores.

-- Its row is locked to count a tenant's approvals or webhooks before adding one.
CREATE TABLE approval_tenants (
    tenant_id text PRIMARY KEY,
    erased boolean NOT NULL DEFAULT false, -- the row stays, so that a late request adds nothing
    -- In the future while one of its messages is being delivered; else when its last turn ended.
    deliver_time timestamptz NOT NULL DEFAULT 'epoch'
);

CREATE TABLE approvals (
    id text PRIMARY KEY,
    tenant_id text NOT NULL,
    token bytea NOT NULL, -- the holder's
    -- These seven repeat what `summary` says, for filters. The state is 0 while the body arrives.
    sandbox_id text NOT NULL,
    owner text NOT NULL,
    state smallint NOT NULL,
    body_size bigint NOT NULL,
    create_time timestamptz NOT NULL,
    expire_time timestamptz NOT NULL,
    end_time timestamptz,
    hold_time timestamptz, -- when the holder was last heard from; null once it has ended
    summary bytea NOT NULL, -- sealed: a paddock.v1.Approval, as lists have it
    headers bytea NOT NULL -- sealed: a paddock.v1.HeldRequest with nothing else
);

CREATE INDEX ON approvals (tenant_id, create_time, id);
CREATE INDEX ON approvals (sandbox_id, create_time);
CREATE INDEX ON approvals (tenant_id) WHERE hold_time IS NOT NULL;

CREATE TABLE approval_pieces (
    approval_id text NOT NULL REFERENCES approvals ON DELETE CASCADE,
    index bigint NOT NULL,
    data bytea NOT NULL, -- sealed
    PRIMARY KEY (approval_id, index)
);

-- What is sealed cannot be compressed.
ALTER TABLE approval_pieces ALTER data SET STORAGE EXTERNAL;

-- The results of calls with an idempotency key.
CREATE TABLE approval_receipts (
    tenant_id text NOT NULL,
    key text NOT NULL,
    request_digest bytea NOT NULL,
    result bytea NOT NULL, -- sealed
    time timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, key)
);

CREATE TABLE webhooks (
    tenant_id text NOT NULL,
    name text NOT NULL,
    url bytea NOT NULL, -- sealed
    secret bytea NOT NULL, -- sealed
    update_time timestamptz NOT NULL,
    attempt_time timestamptz,
    failure text NOT NULL DEFAULT '',
    PRIMARY KEY (tenant_id, name)
);

-- What has yet to be delivered.
CREATE TABLE webhook_messages (
    id text NOT NULL,
    tenant_id text NOT NULL,
    name text NOT NULL,
    approval_id text REFERENCES approvals ON DELETE CASCADE,
    payload bytea NOT NULL, -- sealed
    attempts bigint NOT NULL DEFAULT 0,
    due_time timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, name, id),
    FOREIGN KEY (tenant_id, name) REFERENCES webhooks ON DELETE CASCADE
);

CREATE INDEX ON webhook_messages (approval_id);
CREATE INDEX ON webhook_messages (due_time);
