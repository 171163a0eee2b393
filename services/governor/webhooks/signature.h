/* Secrets and signatures, as Standard Webhooks has them. */
#pragma once

#include <stdint.h>

#include "common/base/arena.h"

/* "whsec_" and 32 random bytes in base64. */
char *webhook_new_secret(pd_arena *arena);

/* The value of the header webhook-signature. `time` is in Unix seconds. */
char *webhook_sign(const char *secret, const char *id, int64_t time, const char *payload,
                   pd_arena *arena, pd_error *err);
