#pragma once

#include "common/base/arena.h"
#include "paddock/v1/network.pb-c.h"

/* A copy of a proxy's entry with every field within its limits, whatever the proxy wrote: text is
 * cut short and has no control characters, and the time is not in the future. It has no sandbox. */
Paddock__V1__EgressLogEntry *entry_sanitize(const Paddock__V1__EgressLogEntry *entry,
                                            int64_t now_us, pd_arena *arena);
