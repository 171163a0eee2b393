#include "services/api-gateway/dispatch/limiter.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/base/reason.h"

/* Credit is kept in thousandths of an event, so that each millisecond adds a whole number. */
enum { EVENT_COST = 1000 };

struct account {
    pd_list link; /* in `unused` while nothing is open */
    char *name;
    uint64_t per_second; /* 0 for the limiter's */
    uint64_t credit;
    int64_t updated_ms;
    uint64_t open;
};

void limiter_init(struct limiter *limiter, uint64_t per_second, uint64_t max_open, size_t capacity)
{
    *limiter = (struct limiter){per_second, max_open, capacity};
    pd_list_init(&limiter->unused);
}

static void account_free(void *value)
{
    struct account *account = value;
    pd_list_remove(&account->link);
    free(account->name);
    free(account);
}

void limiter_done(struct limiter *limiter)
{
    pd_map_done(&limiter->accounts, account_free);
}

static uint64_t credit_at(const struct limiter *limiter, const struct account *account,
                          int64_t now_ms)
{
    uint64_t rate = account && account->per_second ? account->per_second : limiter->per_second;
    uint64_t full = rate * LIMITER_BURST_SECONDS * EVENT_COST;
    if (!account)
        return full;
    uint64_t earned = (uint64_t)(now_ms - account->updated_ms) * rate;
    return PD_MIN(account->credit + earned, full);
}

static struct account *account_new(struct limiter *limiter, const char *name)
{
    if (limiter->accounts.count >= limiter->capacity && !pd_list_empty(&limiter->unused)) {
        struct account *oldest = PD_CONTAINER(limiter->unused.next, struct account, link);
        account_free(pd_map_remove(&limiter->accounts, oldest->name));
    }
    struct account *account = pd_new(struct account);
    account->name = pd_strdup(name);
    pd_list_init(&account->link);
    pd_map_put(&limiter->accounts, name, account);
    return account;
}

static void note_use(struct limiter *limiter, struct account *account)
{
    pd_list_remove(&account->link);
    if (account->open == 0)
        pd_list_append(&limiter->unused, &account->link);
}

void limiter_set_rate(struct limiter *limiter, const char *name, uint64_t per_second,
                      int64_t now_ms)
{
    struct account *account = pd_map_get(&limiter->accounts, name);
    if (per_second == (account ? account->per_second : 0))
        return;
    uint64_t credit = credit_at(limiter, account, now_ms);
    if (!account)
        account = account_new(limiter, name);
    account->per_second = per_second;
    account->credit = credit;
    account->updated_ms = now_ms;
    note_use(limiter, account);
}

bool limiter_allows(struct limiter *limiter, const char *name, int64_t now_ms)
{
    return credit_at(limiter, pd_map_get(&limiter->accounts, name), now_ms) >= EVENT_COST;
}

bool limiter_spend(struct limiter *limiter, const char *name, int64_t now_ms)
{
    struct account *account = pd_map_get(&limiter->accounts, name);
    uint64_t credit = credit_at(limiter, account, now_ms);
    if (credit < EVENT_COST)
        return false;
    if (!account)
        account = account_new(limiter, name);
    account->credit = credit - EVENT_COST;
    account->updated_ms = now_ms;
    note_use(limiter, account);
    return true;
}

static int fail_over_rate(const struct limiter *limiter, const struct account *account,
                          pd_error *err)
{
    bool own = account && account->per_second;
    return pd_fail_reason(err, PD_RESOURCE_EXHAUSTED, PD_REASON_RATE_LIMITED,
                          "the limit of %" PRIu64 " calls a second is reached; slow down, or ask "
                          "the operator to raise %s",
                          own ? account->per_second : limiter->per_second,
                          own ? "the tenant's quota" : "limits.calls_per_second");
}

int limiter_open(struct limiter *limiter, const char *name, int64_t now_ms, pd_error *err)
{
    struct account *account = pd_map_get(&limiter->accounts, name);
    if (account && account->open >= limiter->max_open)
        return pd_fail_reason(err, PD_RESOURCE_EXHAUSTED, PD_REASON_RATE_LIMITED,
                              "the limit of %" PRIu64 " open calls is reached; end some, or ask "
                              "the operator to raise limits.open_calls",
                              limiter->max_open);
    if (!limiter_spend(limiter, name, now_ms))
        return fail_over_rate(limiter, account, err);
    account = pd_map_get(&limiter->accounts, name);
    account->open++;
    note_use(limiter, account);
    return 0;
}

void limiter_close(struct limiter *limiter, const char *name)
{
    struct account *account = pd_map_get(&limiter->accounts, name);
    pd_assert(account && account->open > 0);
    account->open--;
    note_use(limiter, account);
}
