#include "services/snapshot-store/keyring.h"

#include <sodium.h>
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/lock.h"
#include "common/base/map.h"
#include "common/base/reason.h"

struct keyring {
    key_source *source;
    void *user;
    pd_monitor monitor;
    pd_map by_tenant;
};

struct entry {
    char *tenant;
    struct keys keys;
    int64_t expire_ms;
};

static void entry_free(void *value)
{
    struct entry *entry = value;
    if (!entry)
        return;
    free(entry->tenant);
    sodium_memzero(entry, sizeof *entry);
    free(entry);
}

struct keyring *keyring_new(key_source *source, void *user)
{
    struct keyring *keyring = pd_new(struct keyring);
    *keyring = (struct keyring){source, user};
    pd_monitor_init(&keyring->monitor);
    return keyring;
}

void keyring_free(struct keyring *keyring)
{
    if (!keyring)
        return;
    pd_map_done(&keyring->by_tenant, entry_free);
    pd_monitor_done(&keyring->monitor);
    free(keyring);
}

static bool recall(struct keyring *keyring, const char *tenant, struct keys *keys)
{
    PD_LOCK(&keyring->monitor);
    const struct entry *entry = pd_map_get(&keyring->by_tenant, tenant);
    if (!entry || entry->expire_ms <= pd_monotonic_ms())
        return false;
    *keys = entry->keys;
    return true;
}

int keyring_get(struct keyring *keyring, const char *tenant, bool create, struct keys *keys,
                pd_error *err)
{
    if (recall(keyring, tenant, keys))
        return 0;
    uint8_t key[STORAGE_KEY_SIZE];
    pd_error cause;
    if (keyring->source(keyring->user, tenant, create, key, &cause) < 0)
        return cause.code == PD_NOT_FOUND
                   ? pd_fail_reason(err, PD_DATA_LOSS, PD_REASON_SNAPSHOT_DAMAGED,
                                    "the tenant's key is gone: %s", cause.message)
                   : pd_fail(err, PD_UNAVAILABLE, "cannot get a key from the broker: %s",
                             cause.message);
    keys_derive(key, !tenant[0], keys);
    sodium_memzero(key, sizeof key);

    struct entry *entry = pd_new(struct entry);
    *entry = (struct entry){pd_strdup(tenant), *keys, pd_monotonic_ms() + KEY_LIFETIME_MS};
    PD_LOCK(&keyring->monitor);
    entry_free(pd_map_put(&keyring->by_tenant, tenant, entry));
    return 0;
}

void keyring_prune(struct keyring *keyring)
{
    PD_LOCK(&keyring->monitor);
    pd_autofree void **entries = pd_map_values(&keyring->by_tenant);
    for (void **each = entries; *each; each++) {
        const struct entry *entry = *each;
        if (entry->expire_ms <= pd_monotonic_ms())
            entry_free(pd_map_remove(&keyring->by_tenant, entry->tenant));
    }
}
