#include "services/governor/budgets/shares.h"

static uint64_t left_of(uint64_t limit, uint64_t spent)
{
    limit = PD_MIN(limit, PD_MAX_AMOUNT);
    return limit - PD_MIN(spent, limit);
}

/* A proxy may still ask for what has just lost its limit. That is counted too, since the proxy will
 * give some of it back. */
pd_amounts shares_draw(pd_amounts *spent, pd_amounts limits, const struct draw *draw)
{
    pd_amounts granted;
    PD_EACH_COST (cost) {
        spent->of[cost] -= PD_MIN(draw->unused.of[cost], spent->of[cost]);
        uint64_t left = left_of(limits.of[cost], spent->of[cost]);
        uint64_t needed = PD_MIN(draw->needed.of[cost], left);
        granted.of[cost] = needed + PD_MIN(draw->extra.of[cost], (left - needed) / SHARES_OF_REST);
        spent->of[cost] += granted.of[cost];
    }
    return granted;
}

int shares_spend(pd_amounts *spent, pd_amounts limits, pd_amounts price, pd_error *err)
{
    pd_amounts after = *spent;
    PD_EACH_COST (cost) {
        if (limits.of[cost] == PD_NO_LIMIT)
            continue;
        if (price.of[cost] > left_of(limits.of[cost], spent->of[cost]))
            return pd_budget_fail_short(cost, limits.of[cost], err);
        after.of[cost] += price.of[cost];
    }
    *spent = after;
    return 0;
}
