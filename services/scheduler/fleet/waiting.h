/* A sandbox that waits for an approval looks idle, but a pause would end its request. */
#pragma once

#include "common/base/map.h"
#include "services/scheduler/scheduler.h"

/* Puts those of `ids` that wait into the set `waiting`. None does if the governor is away, so that
 * its outage keeps no sandbox running. */
void waiting_find(struct scheduler *scheduler, char **ids, size_t count, pd_map *waiting);
