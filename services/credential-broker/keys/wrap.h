/* A tenant's key as it is stored. Version 1 is the byte 1, a 24-byte nonce, and the key sealed by
 * XChaCha20-Poly1305, which also authenticates that byte followed by the tenant's id. */
#pragma once

#include "services/credential-broker/keys/keyring.h"

enum { WRAPPED_KEY_SIZE = 1 + 24 + KEY_SIZE + 16 };

struct tenant_key {
    uint8_t bytes[KEY_SIZE];
};

struct wrapped_key {
    uint8_t bytes[WRAPPED_KEY_SIZE];
};

void tenant_key_wipe(struct tenant_key *key);
#define auto_tenant_key pd_cleanup(tenant_key_wipe)

/* A tenant's key is used only through subkeys, so the store and the governor, which are given one
 * each, can open no secret. Stored data depends on these numbers. */
enum subkey_purpose {
    SUBKEY_STORAGE = 1,
    SUBKEY_ENVELOPES = 2,
    SUBKEY_CALLS = 3,
    SUBKEY_APPROVALS = 4
};

void derive_subkey(const struct tenant_key *key, enum subkey_purpose purpose,
                   struct tenant_key *subkey);

struct wrapped_key wrap_key(const pd_master_key *master, const char *tenant_id,
                            const struct tenant_key *key);

/* PD_DATA_LOSS if `wrapped` has been changed, or is another tenant's. */
int unwrap_key(const pd_master_key *master, const char *tenant_id, const uint8_t *wrapped,
               size_t length, struct tenant_key *key, pd_error *err);
