#include "common/budget/budget.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/buffer.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/message/message.h"

#define SEPARATOR " "
#define NONE "-"

pd_amounts pd_amounts_of(const Paddock__Internal__V1__Amounts *message)
{
    if (!message)
        return (pd_amounts){0};
    pd_amounts amounts = {
        {message->requests, message->sent_bytes, message->received_bytes, message->secret_uses}};
    PD_EACH_COST (cost)
        amounts.of[cost] = PD_MIN(amounts.of[cost], PD_MAX_AMOUNT);
    return amounts;
}

Paddock__Internal__V1__Amounts *pd_amounts_describe(pd_amounts amounts, pd_arena *arena)
{
    Paddock__Internal__V1__Amounts *message =
        pd_message_new(arena, &paddock__internal__v1__amounts__descriptor);
    message->requests = amounts.of[PD_COST_REQUESTS];
    message->sent_bytes = amounts.of[PD_COST_SENT_BYTES];
    message->received_bytes = amounts.of[PD_COST_RECEIVED_BYTES];
    message->secret_uses = amounts.of[PD_COST_SECRET_USES];
    return message;
}

bool pd_amounts_any(pd_amounts amounts)
{
    PD_EACH_COST (cost)
        if (amounts.of[cost])
            return true;
    return false;
}

static uint64_t limit_of(const Google__Protobuf__UInt64Value *limit)
{
    return limit ? PD_MIN(limit->value, PD_MAX_AMOUNT) : PD_NO_LIMIT;
}

pd_amounts pd_budget_limits(const Paddock__V1__Budget *budget)
{
    static const Paddock__V1__Budget none = PADDOCK__V1__BUDGET__INIT;
    if (!budget)
        budget = &none;
    return (pd_amounts){{limit_of(budget->requests), limit_of(budget->sent_bytes),
                         limit_of(budget->received_bytes), limit_of(budget->secret_uses)}};
}

char *pd_budget_to_claim(const pd_budget *budget, pd_arena *arena)
{
    pd_autobuffer pd_buffer claim = {0};
    pd_buffer_printf(&claim, "%s", budget->tree_id);
    PD_EACH_COST (cost) {
        if (budget->limits.of[cost] == PD_NO_LIMIT)
            pd_buffer_printf(&claim, SEPARATOR NONE);
        else
            pd_buffer_printf(&claim, SEPARATOR "%" PRIu64, budget->limits.of[cost]);
    }
    return pd_arena_strdup(arena, pd_buffer_text(&claim));
}

/* Words after the last limit are a later release's. */
int pd_budget_from_claim(const char *claim, pd_budget *budget, pd_arena *arena, pd_error *err)
{
    char *rest;
    budget->tree_id = strtok_r(pd_arena_strdup(arena, claim), SEPARATOR, &rest);
    PD_EACH_COST (cost) {
        const char *word = strtok_r(NULL, SEPARATOR, &rest);
        uint64_t *limit = &budget->limits.of[cost];
        *limit = PD_NO_LIMIT;
        if (!word ||
            (!pd_text_equal(word, NONE) && pd_parse_unsigned(word, PD_MAX_AMOUNT, limit, NULL) < 0))
            return pd_fail(err, PD_INVALID_ARGUMENT, "the grant has no budget that can be read");
    }
    return 0;
}

int pd_budget_fail_spent(const char *what, pd_error *err)
{
    return pd_fail_reason(err, PD_RESOURCE_EXHAUSTED, PD_REASON_BUDGET_SPENT,
                          "the budget of %s, which the sandbox shares with its forks, is spent. A "
                          "rollback or a fork gives none back; an approver can raise it with "
                          "`paddock budget update`",
                          what);
}

int pd_budget_fail_short(pd_cost cost, uint64_t limit, pd_error *err)
{
    static const char *const units[] = {"request", "sent byte", "received byte", "secret use"};
    pd_autofree char *what =
        pd_format("%" PRIu64 " %s%s", limit, units[cost], limit == 1 ? "" : "s");
    return pd_budget_fail_spent(what, err);
}
