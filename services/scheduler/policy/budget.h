/* Who may change a budget, and to what. */
#pragma once

#include "common/budget/budget.h"
#include "common/call/caller.h"

/* Whether the caller may raise and lift limits, and for every owner's sandboxes. */
bool budget_may_loosen(const pd_caller *caller);

/* Whether it limits anything. Accepts NULL. */
bool budget_is_set(const Paddock__V1__Budget *budget);

/* Accepts NULL. */
int budget_check(const Paddock__V1__Budget *budget, pd_error *err);

/* Changes `budget`, which then borrows from the request. */
int budget_update(Paddock__V1__Budget *budget, const Paddock__V1__UpdateBudgetRequest *request,
                  const pd_caller *caller, pd_error *err);

/* Whether a tree that has computed for this long may still run. `budget` may be NULL. */
int budget_check_compute(const Paddock__V1__Budget *budget, int64_t compute_us, pd_error *err);
