#include "services/template-builder/steps/key.h"

#include <endian.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/text.h"

/* A new one sets all cached steps aside, for when a step comes to do something else. */
#define VERSION "paddock-step-1"

void key_add_number(struct key *key, uint64_t number)
{
    uint64_t bytes = htole64(number);
    crypto_hash_sha256_update(&key->hash, (const uint8_t *)&bytes, sizeof bytes);
}

void key_add(struct key *key, const char *text)
{
    key_add_number(key, text ? strlen(text) : UINT64_MAX);
    if (text)
        crypto_hash_sha256_update(&key->hash, (const uint8_t *)text, strlen(text));
}

void key_begin(struct key *key, const char *disk_id, const char *action)
{
    crypto_hash_sha256_init(&key->hash);
    key_add(key, VERSION);
    key_add(key, disk_id);
    key_add(key, action);
}

static void add_entry(struct key *key, const char *name, const struct entry *entry)
{
    key_add(key, name);
    key_add_number(key, entry->mode);
    key_add_number(key, entry->implied);
    key_add_number(key, entry->device);
    key_add(key, entry->link);
    if (entry->content)
        crypto_hash_sha256_update(&key->hash, entry->content->digest, DIGEST_SIZE);
}

void key_add_picks(struct key *key, const tree *from, const struct picks *picks)
{
    key_add_number(key, picks_count(picks));
    for (size_t i = 0; i < picks_count(picks); i++) {
        struct pick pick = picks_at(picks, i);
        struct entries below = tree_below(from, pick.entry);
        /* The mode of a directory that is picked does not reach the disk. */
        key_add_number(key, below.count);
        add_entry(key, pick.name, S_ISDIR(pick.entry->mode) ? &(struct entry){0} : pick.entry);
        for (size_t j = 0; j < below.count; j++)
            add_entry(key, below.items[j]->path + strlen(pick.entry->path), below.items[j]);
    }
}

const char *key_end(struct key *key, pd_arena *arena)
{
    uint8_t digest[DIGEST_SIZE];
    crypto_hash_sha256_final(&key->hash, digest);
    char *text = pd_arena_alloc(arena, 2 * sizeof digest + 1);
    pd_hex_encode(text, digest, sizeof digest);
    return text;
}
