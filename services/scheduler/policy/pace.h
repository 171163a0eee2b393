/* How often a host's heartbeats are compared with the records. In a small fleet each one is. In a
 * large one, a host on which there was nothing to do rests, which bounds the records read. */
#pragma once

#include "services/scheduler/policy/host.h"

#define PACE_RECORDS_PER_SECOND 5000
#define PACE_MAX_REST_MS 20000

/* Between half the full rest and all of it, by `chance`, so that hosts fall out of step. */
int64_t pace_rest_ms(const host_report *heartbeat, size_t host_count, uint8_t chance);

/* Whether it ends a rest. */
bool pace_is_urgent(const host_report *heartbeat);
