/* What bounds a tenant's sandboxes: ceilings and the grant. */
#pragma once

#include "common/base/arena.h"
#include "paddock/v1/network.pb-c.h"

#define WAITING_FOR_HOSTS "Waiting for the hosts to put the change in force"

/* `grant` may be NULL. */
void print_bounds(Paddock__V1__Ceiling *const *ceilings, size_t count,
                  const Paddock__V1__NetworkGrant *grant, pd_arena *arena);
