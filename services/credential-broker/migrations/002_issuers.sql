-- The keys that sign the identity tokens of each tenant's sandboxes.
CREATE TABLE issuer_keys (
    tenant_id text NOT NULL,
    id text NOT NULL, -- its JWK's thumbprint
    jwk text NOT NULL,
    sealed_key bytea, -- PKCS #1, under the tenant's key; null once another key signs
    create_time timestamptz NOT NULL,
    listed_until timestamptz NOT NULL DEFAULT 'infinity',
    PRIMARY KEY (tenant_id, id)
);

CREATE UNIQUE INDEX issuer_keys_in_use ON issuer_keys (tenant_id) WHERE sealed_key IS NOT NULL;
