-- What each tree of sandboxes has drawn from its budget. The scheduler keeps the limits.
CREATE TABLE spending (
    tree_id text PRIMARY KEY,
    tenant_id text NOT NULL,
    requests bigint NOT NULL DEFAULT 0,
    sent_bytes bigint NOT NULL DEFAULT 0,
    received_bytes bigint NOT NULL DEFAULT 0,
    secret_uses bigint NOT NULL DEFAULT 0
);
CREATE INDEX ON spending (tenant_id);
