/* How much of a budget each taker gets. `spent` never comes to exceed `limits` here, though it may
 * already do so after a limit was lowered. */
#pragma once

#include "common/budget/budget.h"

/* A gateway gets no more than this part of what is left ahead of need, so that a hundred forks
 * which all hold a share still leave some. */
#define SHARES_OF_REST 64

/* As the message Draw. */
struct draw {
    pd_amounts unused;
    pd_amounts needed;
    pd_amounts extra;
};

/* Returns what is granted. */
pd_amounts shares_draw(pd_amounts *spent, pd_amounts limits, const struct draw *draw);

/* All or nothing. What has no limit is not counted. */
int shares_spend(pd_amounts *spent, pd_amounts limits, pd_amounts price, pd_error *err);
