/* A limit on how often something may happen, with room for bursts. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/memory.h"

typedef struct allowance {
    int64_t cost_us; /* the time that earns one use */
    int64_t burst;
    int64_t spent_until_us; /* starts at 0 */
} allowance;

/* `now_us` is on pd_monotonic_us. */
static inline bool allowance_take(allowance *self, int64_t now_us)
{
    int64_t until_us = PD_MAX(self->spent_until_us, now_us) + self->cost_us;
    if (until_us > now_us + self->burst * self->cost_us)
        return false;
    self->spent_until_us = until_us;
    return true;
}

static inline void allowance_refund(allowance *self)
{
    self->spent_until_us -= self->cost_us;
}
