#include "common/base/allowance.h"

#include "common/base/memory.h"

static int64_t time_to_earn_us(const pd_allowance *allowance, int64_t amount)
{
    return amount * 1000000 / allowance->per_second;
}

int64_t pd_allowance_wait_ms(const pd_allowance *allowance, int64_t now_ms)
{
    int64_t ready_us = allowance->full_at_us - time_to_earn_us(allowance, allowance->burst - 1);
    return PD_MAX(ready_us - now_ms * 1000 + 999, 0) / 1000;
}

void pd_allowance_spend(pd_allowance *allowance, int64_t amount, int64_t now_ms)
{
    allowance->full_at_us =
        PD_MAX(allowance->full_at_us, now_ms * 1000) + time_to_earn_us(allowance, amount);
}
