/* The store's cryptography, all of it libsodium's: BLAKE2b and XChaCha20-Poly1305. */
#pragma once

#include "common/base/buffer.h"
#include "services/snapshot-store/format/name.h"

enum { STORAGE_KEY_SIZE = 32, SEAL_OVERHEAD = 24 + 16 };

struct keys {
    uint8_t naming[32];
    uint8_t sealing[32];
    uint8_t tagging[32];
    bool shared;
};

void keys_derive(const uint8_t storage_key[STORAGE_KEY_SIZE], bool shared, struct keys *keys);

/* Contents are hashed once, and the digest is then named under each key that may hold them. */
struct digest {
    uint8_t bytes[32];
};

struct digest digest_of(const void *data, size_t length);
struct name keys_name(const struct keys *keys, const struct digest *digest);

struct span {
    const void *data;
    size_t length;
};

struct tag {
    uint8_t bytes[32];
};

/* A keyed hash, for what must be found or compared but not read. `context` keeps its uses apart. */
struct tag keys_tag(const struct keys *keys, const char *context, struct span data);

/* Both append to `out`. `context` is authenticated, and not stored. */
void keys_seal(const struct keys *keys, struct span context, struct span plain, pd_buffer *out);
bool keys_unseal(const struct keys *keys, struct span context, struct span sealed, pd_buffer *out);
