/* The master key file: one key of 64 hex digits on each line. */
#pragma once

#include <stdint.h>

#include "common/base/memory.h"
#include "common/token/master_key.h"

enum { KEY_SIZE = 32, MAX_MASTER_KEYS = 16 };

/* In the file's order. There is at least one. */
struct keyring {
    pd_master_key keys[MAX_MASTER_KEYS];
    size_t count;
};

/* Every failure is PD_FAILED_PRECONDITION, and quotes nothing of the file. */
int keyring_load(const char *path, struct keyring *keyring, pd_error *err);

void keyring_wipe(struct keyring *keyring);
#define auto_keyring pd_cleanup(keyring_wipe)

/* NULL on failure. */
const pd_master_key *keyring_find(const struct keyring *keyring, const char *id, pd_error *err);
