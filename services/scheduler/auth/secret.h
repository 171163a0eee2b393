/* The secret that all replicas share, and what is derived from it. */
#pragma once

#include <stdint.h>

#include "common/base/arena.h"
#include "common/token/api_key.h"

#define MIN_SECRET_BYTES 32

struct digest {
    uint8_t bytes[32];
};

struct secret {
    struct digest key;
};

/* Both ignore a byte order mark, and white space at either end of the file. */
int secret_load(const char *path, struct secret *secret, pd_error *err);
int secret_load_api_key(const char *path, char key[PD_API_KEY_SIZE], pd_error *err);

/* HMAC-SHA-256. Digests for different purposes are unrelated. */
struct digest secret_digest(const struct secret *secret, const char *purpose, const char *text);

/* Derived rather than stored, so that a copy of the database opens no sandbox. */
char *secret_access_token(const struct secret *secret, const char *sandbox_id, pd_arena *arena);

/* What a host that has joined shows with each heartbeat. */
char *secret_heartbeat_pass(const struct secret *secret, const char *host_id, pd_arena *arena);
int secret_check_heartbeat_pass(const struct secret *secret, const char *host_id, const char *pass,
                                pd_error *err);
