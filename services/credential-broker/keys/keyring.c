#include "services/credential-broker/keys/keyring.h"

#include <sodium.h>

#include "common/base/file.h"
#include "common/base/text.h"

#define MAX_FILE_SIZE (16 * PD_KIB)
#define HOW_TO_MAKE_ONE "`openssl rand -hex 32` makes one"

static int parse_lines(char *const *lines, struct keyring *keyring, pd_error *err)
{
    keyring->count = 0;
    for (size_t i = 0; lines[i]; i++) {
        if (*lines[i] == '\0' || *lines[i] == '#')
            continue;
        if (keyring->count == MAX_MASTER_KEYS)
            return pd_fail(err, PD_FAILED_PRECONDITION,
                           "it has more than %d keys; remove those that rotations have replaced",
                           MAX_MASTER_KEYS);
        if (!pd_master_key_parse(lines[i], &keyring->keys[keyring->count++]))
            return pd_fail(err, PD_FAILED_PRECONDITION,
                           "line %zu is not a key of 64 hex digits; " HOW_TO_MAKE_ONE, i + 1);
    }
    if (keyring->count == 0)
        return pd_fail(err, PD_FAILED_PRECONDITION, "it has no key; " HOW_TO_MAKE_ONE);
    return 0;
}

int keyring_load(const char *path, struct keyring *keyring, pd_error *err)
{
    if (sodium_init() < 0)
        return pd_fail(err, PD_FAILED_PRECONDITION, "libsodium cannot start");
    pd_autoarena pd_arena arena = {0};
    pd_error cause;
    char **lines = pd_file_read_lines(path, MAX_FILE_SIZE, &arena, &cause);
    if (!lines)
        return pd_fail(
            err, PD_FAILED_PRECONDITION,
            "master_key_file: %s; no snapshot or secret can be read or written without it",
            cause.message);
    if (parse_lines(lines, keyring, err) < 0)
        return pd_wrap(err, "the master key file %s", path);
    return 0;
}

void keyring_wipe(struct keyring *keyring)
{
    sodium_memzero(keyring, sizeof *keyring);
}

const pd_master_key *keyring_find(const struct keyring *keyring, const char *id, pd_error *err)
{
    for (size_t i = 0; i < keyring->count; i++)
        if (pd_text_equal(keyring->keys[i].id, id))
            return &keyring->keys[i];
    pd_error_set(err, PD_FAILED_PRECONDITION, "",
                 "the master key %s is in use, but is not in the credential-broker's "
                 "master_key_file; add it to that file on every replica",
                 id);
    return NULL;
}
