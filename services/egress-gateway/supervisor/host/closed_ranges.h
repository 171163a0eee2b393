/* The addresses that no sandbox reaches without a grant, besides the private ranges: the
 * operator's, this host's, those of the services that the gateway calls, and those of the fleet's
 * hosts. */
#pragma once

#include "common/loop/loop.h"
#include "services/egress-gateway/supervisor/settings.h"

typedef struct closed_ranges closed_ranges;

/* `changed` runs when the host gains or loses an address. */
closed_ranges *closed_ranges_new(pd_loop *loop, const gateway_settings *settings,
                                 pd_callback *changed, void *user, pd_error *err);
/* Accepts NULL. */
void closed_ranges_free(closed_ranges *self);

/* Returns whether the list has changed. */
bool closed_ranges_review(closed_ranges *self, char *const *fleet_addresses, size_t count);

/* CIDRs in order, each once. They are good until the list changes. */
char **closed_ranges_list(const closed_ranges *self, size_t *count);
