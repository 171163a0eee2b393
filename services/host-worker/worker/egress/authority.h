/* The interception CA, which guests must trust. A thread fetches it from the broker, and keeps it
 * on disk for when the broker is away. Any thread but the loop's may call. */
#pragma once

#include "common/rpc/client.h"
#include "services/host-worker/trust/kit.h"

typedef struct authority authority;

/* Borrows `broker`. `roots_file` is the public roots, for images that have none. */
authority *authority_open(const char *host_dir, pd_rpc_channel *broker, const char *roots_file,
                          pd_error *err);
/* Accepts NULL. */
void authority_free(authority *self);

/* Valid as long as `self`. NULL if this host has never learned the CA; before it says so, it waits
 * for its first try to end. */
const trust_kit *authority_kit(authority *self);
