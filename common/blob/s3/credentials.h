/* An access key, from a file of NAME=VALUE lines: AWS's own format, or a shell's. */
#pragma once

#include "common/base/arena.h"

typedef struct pd_s3_credentials {
    const char *key_id;
    const char *secret;
    const char *session_token; /* may be NULL */
} pd_s3_credentials;

int pd_s3_credentials_read(const char *path, pd_arena *arena, pd_s3_credentials *credentials,
                           pd_error *err);
