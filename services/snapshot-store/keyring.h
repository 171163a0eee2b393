/* Tenants' keys, each kept in memory for KEY_LIFETIME_MS after it was fetched. */
#pragma once

#include "services/snapshot-store/format/keys.h"

#define KEY_LIFETIME_MS 300000

/* Fails with PD_NOT_FOUND for a tenant that has no key. */
typedef int key_source(void *user, const char *tenant, bool create, uint8_t key[STORAGE_KEY_SIZE],
                       pd_error *err);

struct keyring *keyring_new(key_source *source, void *user);
/* Accepts NULL. */
void keyring_free(struct keyring *keyring);

int keyring_get(struct keyring *keyring, const char *tenant, bool create, struct keys *keys,
                pd_error *err);

/* Wipes those that have expired. Without this they are only refused. */
void keyring_prune(struct keyring *keyring);
