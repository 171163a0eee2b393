/* From a provider's token to the key that it stands for, which is made when the token is first seen
 * and expires with it. */
#pragma once

#include "paddock/v1/tenants.pb-c.h"
#include "services/scheduler/scheduler.h"

/* `secret` is the token, after any "<tenant's name>/". `key` is NULL if that has been revoked.
 *
 * It may block to read the provider's signing keys. While another call does that, it fails with
 * PD_ABORTED: ask again shortly. */
int sign_in_find_key(struct scheduler *scheduler, const char *secret, Paddock__V1__Key **key,
                     pd_arena *arena, pd_error *err);
