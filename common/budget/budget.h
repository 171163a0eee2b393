/* The part of a budget that traffic spends. The scheduler sets it, the governor keeps its ledger,
 * and proxies enforce it. */
#pragma once

#include "common/base/arena.h"
#include "paddock/internal/v1/spending.pb-c.h"
#include "paddock/v1/budgets.pb-c.h"

/* JSON's numbers are exact up to here. */
#define PD_MAX_AMOUNT (UINT64_C(1) << 53)
#define PD_NO_LIMIT UINT64_MAX

/* In the order of the fields of Budget and Amounts. */
typedef enum pd_cost {
    PD_COST_REQUESTS,
    PD_COST_SENT_BYTES,
    PD_COST_RECEIVED_BYTES,
    PD_COST_SECRET_USES,
    PD_COST_COUNT,
} pd_cost;

#define PD_EACH_COST(cost) for (pd_cost cost = 0; (cost) < PD_COST_COUNT; (cost)++)

typedef struct pd_amounts {
    uint64_t of[PD_COST_COUNT];
} pd_amounts;

/* NULL gives zeros. Each is held to PD_MAX_AMOUNT, so that sums of a peer's numbers cannot wrap. */
pd_amounts pd_amounts_of(const Paddock__Internal__V1__Amounts *message);
Paddock__Internal__V1__Amounts *pd_amounts_describe(pd_amounts amounts, pd_arena *arena);
bool pd_amounts_any(pd_amounts amounts);

/* PD_NO_LIMIT for what is absent. `budget` may be NULL. */
pd_amounts pd_budget_limits(const Paddock__V1__Budget *budget);

/* A tree's budget as an egress grant carries it. */
typedef struct pd_budget {
    const char *tree_id;
    pd_amounts limits;
} pd_budget;

char *pd_budget_to_claim(const pd_budget *budget, pd_arena *arena);
int pd_budget_from_claim(const char *claim, pd_budget *budget, pd_arena *arena, pd_error *err);

/* The refusal that an agent reads: PD_RESOURCE_EXHAUSTED, with the reason BUDGET_SPENT. `what` is
 * as in "20 requests". Both return -1. */
int pd_budget_fail_spent(const char *what, pd_error *err);
int pd_budget_fail_short(pd_cost cost, uint64_t limit, pd_error *err);
