-- Sandboxes from images and built templates, with volumes and ports. What is `for_build` is the
-- template-builder's, and the public API does not show it.

ALTER TABLE sandboxes
    ADD makeup bytea NOT NULL DEFAULT '', -- a paddock.internal.v1.Makeup
    ADD ports bytea NOT NULL DEFAULT '', -- a paddock.v1.PortSettings
    ADD for_build boolean NOT NULL DEFAULT false;

-- A disk that the builder uploads has no sandbox and no host.
ALTER TABLE snapshots ADD for_build boolean NOT NULL DEFAULT false;
CREATE INDEX snapshots_for_build ON snapshots (id) WHERE for_build;
CREATE INDEX snapshots_uploading ON snapshots (create_time)
    WHERE state = 'pending' AND sandbox_id = '';

-- Deleted sandboxes that the store has yet to detach from their volumes.
CREATE TABLE detachments (
    sandbox_id text COLLATE "C" PRIMARY KEY,
    tenant_id text COLLATE "C" NOT NULL REFERENCES tenants ON DELETE CASCADE,
    makeup bytea NOT NULL
);
