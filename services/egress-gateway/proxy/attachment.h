/* One sandbox in its tenant's proxy: its sockets, its policy, and the lease on that. */
#pragma once

#include "services/egress-gateway/proxy/intake.h"

typedef struct attachment attachment;
typedef Paddock__Internal__V1__GatewayToProxy__Configure host_settings;

/* Takes the descriptors, and sets them to -1. Nothing is read from them until it has a policy. */
attachment *attachment_new(const commons *shared, const char *sandbox_id, int fds[INTAKE_FD_COUNT],
                           pd_error *err);
/* Cuts all that is open, and sends the last of its log. Accepts NULL. */
void attachment_free(attachment *attached);

/* When these return, nothing that the sandbox may no longer do is open. If they fail, nothing is
 * open at all until it has been given a policy that can be used. */

/* With `policy` NULL, it only moves the end of the lease. */
int attachment_update(attachment *attached, const Paddock__V1__EffectivePolicy *policy,
                      int64_t lease_end_ms, const host_settings *settings, pd_error *err);
int attachment_configure(attachment *attached, const host_settings *settings, pd_error *err);
