#include "services/scheduler/auth/secret.h"

#include <ctype.h>
#include <sodium.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/text.h"

#define MAX_FILE_BYTES (4 * PD_KIB)

static int read_trimmed(const char *path, pd_buffer *contents, pd_error *err)
{
    if (pd_file_read(AT_FDCWD, path, MAX_FILE_BYTES, contents, err) < 0)
        return -1;
    if (pd_text_after(pd_buffer_text(contents), PD_BYTE_ORDER_MARK))
        pd_buffer_consume(contents, strlen(PD_BYTE_ORDER_MARK));
    while (contents->length && isspace(contents->data[0]))
        pd_buffer_consume(contents, 1);
    while (contents->length && isspace(contents->data[contents->length - 1]))
        pd_buffer_truncate(contents, contents->length - 1);
    return 0;
}

int secret_load(const char *path, struct secret *secret, pd_error *err)
{
    pd_autobuffer pd_buffer contents = {0};
    if (sodium_init() < 0)
        return pd_fail(err, PD_INTERNAL, "libsodium cannot start");
    if (read_trimmed(path, &contents, err) < 0)
        return -1;
    if (contents.length < MIN_SECRET_BYTES)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "%s must hold at least %d bytes; `openssl rand -hex 32` makes a secret",
                       path, MIN_SECRET_BYTES);
    crypto_hash_sha256(secret->key.bytes, contents.data, contents.length);
    return 0;
}

int secret_load_api_key(const char *path, char key[PD_API_KEY_SIZE], pd_error *err)
{
    pd_autobuffer pd_buffer contents = {0};
    if (read_trimmed(path, &contents, err) < 0)
        return -1;
    if (!pd_api_key_well_formed(pd_buffer_text(&contents)))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "%s must hold an API key; `echo e2b_$(openssl rand -hex 20)` makes one",
                       path);
    pd_text_copy(key, PD_API_KEY_SIZE, pd_buffer_text(&contents));
    return 0;
}

struct digest secret_digest(const struct secret *secret, const char *purpose, const char *text)
{
    crypto_auth_hmacsha256_state state;
    crypto_auth_hmacsha256_init(&state, secret->key.bytes, sizeof secret->key.bytes);
    crypto_auth_hmacsha256_update(&state, (const uint8_t *)purpose, strlen(purpose) + 1);
    crypto_auth_hmacsha256_update(&state, (const uint8_t *)text, strlen(text));
    struct digest digest;
    crypto_auth_hmacsha256_final(&state, digest.bytes);
    return digest;
}

static char *in_hex(struct digest digest, pd_arena *arena)
{
    char *token = pd_arena_alloc(arena, 2 * sizeof digest.bytes + 1);
    pd_hex_encode(token, digest.bytes, sizeof digest.bytes);
    return token;
}

char *secret_access_token(const struct secret *secret, const char *sandbox_id, pd_arena *arena)
{
    return in_hex(secret_digest(secret, "access token", sandbox_id), arena);
}

char *secret_heartbeat_pass(const struct secret *secret, const char *host_id, pd_arena *arena)
{
    return in_hex(secret_digest(secret, "heartbeat pass", host_id), arena);
}

int secret_check_heartbeat_pass(const struct secret *secret, const char *host_id, const char *pass,
                                pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    const char *right = secret_heartbeat_pass(secret, host_id, &arena);
    if (strlen(pass) != strlen(right) || sodium_memcmp(pass, right, strlen(right)) != 0)
        return pd_fail(err, PD_UNAUTHENTICATED, "its pass is not that of host %s", host_id);
    return 0;
}
