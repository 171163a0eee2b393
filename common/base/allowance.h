/* A token bucket. Times are on pd_monotonic_ms. */
#pragma once

#include <stdint.h>

typedef struct pd_allowance {
    int64_t per_second;
    int64_t burst;
    int64_t full_at_us; /* 0 at first */
} pd_allowance;

/* How long until something may be spent again; 0 if it may now. */
int64_t pd_allowance_wait_ms(const pd_allowance *allowance, int64_t now_ms);

/* It may spend more than is left, which then takes longer to come back. */
void pd_allowance_spend(pd_allowance *allowance, int64_t amount, int64_t now_ms);
