-- Network policies. A revision is a random id that is replaced with each change, so that a host can
-- be told cheaply that nothing has changed.

ALTER TABLE sandboxes
    ADD policy bytea NOT NULL DEFAULT '', -- a sealed paddock.internal.v1.PolicyRecord; '' allows nothing
    ADD policy_revision text NOT NULL DEFAULT '',
    ADD rule_sets text[] NOT NULL DEFAULT '{}'; -- those that the policy includes

ALTER TABLE tenants
    ADD network_grant bytea, -- a paddock.v1.NetworkGrant
    ADD network_revision text NOT NULL DEFAULT ''; -- of that, and of its ceilings

CREATE TABLE rule_sets (
    name text COLLATE "C" PRIMARY KEY,
    rule_set bytea NOT NULL -- a paddock.v1.RuleSet
);

CREATE TABLE ceilings (
    tenant_id text COLLATE "C" REFERENCES tenants ON DELETE CASCADE, -- null for the installation's
    kind integer NOT NULL, -- a paddock.v1.CeilingKind
    policy bytea NOT NULL, -- a paddock.v1.NetworkPolicy
    rule_sets text[] NOT NULL,
    UNIQUE (tenant_id, kind)
);

-- One row.
CREATE TABLE installation (
    network_revision text NOT NULL -- of the rule sets, and of its ceiling
);
INSERT INTO installation VALUES ('');
