/* Whether a sandbox is idle: no attached client, no disk writes, no traffic and little CPU. */
#pragma once

#include "services/host-worker/runtime/capture.h"

/* Of one CPU. An emulated guest that does nothing takes 3 to 5. */
#define IDLE_CPU_PERCENT 10

typedef struct activity {
    vm_usage usage;
    int64_t sampled_ms; /* 0 before the first sample */
    int64_t active_ms;  /* the last sample that found it working */
    unsigned open_calls;
    bool called;  /* since the last sample */
    bool changed; /* it has worked since its last snapshot */
} activity;

/* For a sandbox that has just started, or has been adopted with its past unknown. */
activity activity_start(int64_t now_ms);

void activity_call_began(activity *self);
void activity_call_ended(activity *self);
void activity_sample(activity *self, const vm_usage *usage, int64_t now_ms);

/* How long it is known to have been idle; 0 while it works. */
int64_t activity_idle_ms(const activity *self);
