/* One sandbox's share of its tree's budget. Traffic is paid for before it moves, with what the
 * governor has already counted as spent, so no crash and no number of forks can exceed a budget.
 * Shares grow with use, and what lies idle for a second goes back. What has no limit is free. */
#pragma once

#include "common/budget/budget.h"
#include "services/egress-gateway/base/uplink.h"

typedef struct purse purse;
typedef struct payment payment;

/* `ran_dry` runs when bytes that are under way cannot be paid for: end all for which purse_check
 * then fails. `sandbox_id` must outlast the purse. */
purse *purse_new(pd_loop *loop, const char *sandbox_id, uplink *gateway, pd_callback *ran_dry,
                 void *user);
/* After every payment is over. Gives back what it holds. Accepts NULL. */
void purse_free(purse *own);

/* `budget` may be NULL. Nothing that was drawn under other limits is spent afterwards. */
void purse_set_budget(purse *own, const Paddock__V1__Budget *budget);

/* The price of a request, a connection or a flow to `host`, which may be NULL. A name leaves as
 * well, in a lookup. */
pd_amounts purse_fare(const char *host, size_t secret_count);

/* The payment is over. `refusal` is NULL, PD_RESOURCE_EXHAUSTED or PD_UNAVAILABLE. */
typedef void payment_done(void *user, const pd_error *refusal);

/* Returns NULL if it has paid at once. Otherwise `done` runs later, within 10 seconds. A request
 * also takes a byte to be left each way, so that none is sent whose answer could not be read. */
payment *purse_pay(purse *own, pd_amounts price, payment_done *done, void *user);
/* Accepts NULL. */
void payment_cancel(payment *pending);
/* For what was paid and then not done. */
void purse_put_back(purse *own, pd_amounts price);

/* For streams of bytes. The first says how many of `wanted` are at hand, and draws more if none
 * are. The second pays for those that then moved, and returns how many ms to wait before asking
 * again. */
size_t purse_allow(purse *own, pd_cost cost, size_t wanted);
int64_t purse_spend(purse *own, pd_cost cost, size_t amount);

/* Fails only while `ran_dry` runs. */
int purse_check(const purse *own, pd_error *err);
