/* The cache's key for a step: a hash over the disk before it, and all that it does. */
#pragma once

#include <sodium.h>

#include "services/template-builder/context/select.h"

struct key {
    crypto_hash_sha256_state hash;
};

void key_begin(struct key *key, const char *disk_id, const char *action);
/* `text` may be NULL, which differs from empty. */
void key_add(struct key *key, const char *text);
void key_add_number(struct key *key, uint64_t number);
/* Names, modes, links and contents. Times and owners do not count. */
void key_add_picks(struct key *key, const tree *from, const struct picks *picks);
/* 64 hex digits. */
const char *key_end(struct key *key, pd_arena *arena);
