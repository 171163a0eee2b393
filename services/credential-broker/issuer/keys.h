/* The table of the keys that sign tenants' identity tokens. They are RSA: every cloud takes RS256,
 * and its signatures are not random, so all replicas give the same token for the same claims. */
#pragma once

#include <openssl/evp.h>

#include "services/credential-broker/broker.h"

/* How long a key stays in the set after the last token that it signed has been made. */
#define ISSUER_KEY_OVERLAP_SECONDS 600
#define MAX_ROTATIONS 8 /* in that time */

/* What it points at lives in an arena. */
struct issuer_key {
    const char *id; /* NULL if the tenant has none */
    const char *jwk;
    ProtobufCBinaryData sealed;
    int64_t create_time;
};

int issuer_key_generate(const struct tenant_key *sealer, struct issuer_key *key, pd_arena *arena,
                        pd_error *err);
/* The private key, which the caller frees. */
EVP_PKEY *issuer_key_open(const struct broker *broker, const char *tenant_id,
                          const struct issuer_key *key, pd_error *err);

/* The one that signs. With `create`, a tenant that has none gets one. */
int issuer_keys_current(const struct broker *broker, const char *tenant_id, bool create,
                        struct issuer_key *key, pd_arena *arena, pd_error *err);

/* Those that may still verify, as a JSON Web Key Set. */
char *issuer_keys_set(pd_db *db, const char *tenant_id, pd_arena *arena, pd_error *err);

/* With the tenant locked. With `revoke`, all other keys leave the set at once. */
int issuer_keys_replace(pd_db_transaction *transaction, const char *tenant_id,
                        const struct issuer_key *key, bool revoke, pd_error *err);
/* Fails if there have been too many rotations of late. */
int issuer_keys_check_pace(pd_db *db, const char *tenant_id, pd_error *err);

int issuer_keys_erase_tenant(pd_db *db, const char *tenant_id, pd_error *err);
