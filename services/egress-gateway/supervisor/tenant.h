/* One tenant's sandboxes on this host, and the proxy that it keeps running for them. A tenant comes
 * with its first sandbox, and frees itself a while after its last. */
#pragma once

#include "services/egress-gateway/supervisor/attachment.h"

/* Makes the tenant if need be, and sets the sandbox's owner. */
void tenant_adopt(supervisor *owner, const char *tenant_id, attachment *sandbox);
/* The sandbox has a new lease, and perhaps a new policy. */
void tenant_update(tenant *self, attachment *sandbox);
/* Takes a sandbox that has ended. */
void tenant_release(tenant *self, attachment *sandbox);

/* The surroundings have changed. */
void tenant_reconfigure(tenant *self);
/* The supervisor is closing, so it is not to linger. */
void tenant_wake(tenant *self);
/* After each of its sandboxes has ended. */
void tenant_free(tenant *self);

const char *tenant_id(const tenant *self);
/* Whether the sandbox is its own, or lately was. */
bool tenant_knows(const tenant *self, const char *sandbox_id);
/* Whether no proxy of its acts on anything that the changes up to this number have replaced. */
bool tenant_has_confirmed(const tenant *self, uint64_t change_count);
