#pragma once

#include "common/base/arena.h"
#include "common/base/buffer.h"
#include "paddock/v1/network.pb-c.h"

/* Appends an entry of the egress log for people, from its verdict to its rule. */
void describe_traffic(pd_buffer *line, const Paddock__V1__EgressLogEntry *e, pd_arena *arena);
