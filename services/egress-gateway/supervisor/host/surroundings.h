/* What proxies are told of the host, since they can look at none of it: its resolvers, the CAs that
 * it trusts, the way out, and the addresses that must stay closed. */
#pragma once

#include "common/loop/loop.h"
#include "paddock/internal/v1/proxy.pb-c.h"
#include "services/egress-gateway/supervisor/settings.h"

typedef struct surroundings surroundings;

/* Fails, naming the key, for a setting that is wrong. `changed` runs when the description has. */
surroundings *surroundings_new(pd_loop *loop, const gateway_settings *settings,
                               pd_callback *changed, void *user, pd_error *err);
/* Accepts NULL. */
void surroundings_free(surroundings *self);

/* Takes the addresses of the fleet's hosts, and looks whether any file has changed. */
void surroundings_review(surroundings *self, char *const *fleet_addresses, size_t count);

/* Good until the loop's next turn. */
Paddock__Internal__V1__GatewayToProxy__Configure *surroundings_describe(surroundings *self);
