#include "services/egress-gateway/base/purse.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"

enum {
    PERIOD_MS = 1000, /* over which use is measured, and for which "none is left" is believed */
    RETRY_MS = 250,   /* after a draw that failed */
    STALLED_NEED = 4096,
};

/* How much is drawn ahead of need, in the order of pd_cost. */
static const struct {
    uint64_t least, most;
} ahead[PD_COST_COUNT] = {
    {0, 1024}, {64 * PD_KIB, 64 * PD_MIB}, {64 * PD_KIB, 64 * PD_MIB}, {0, 1024}};

struct pocket {
    uint64_t held;
    uint64_t low_water; /* below this, more is drawn before it is needed */
    uint64_t unused;    /* goes back with the next draw */
    uint64_t used;      /* in this period */
    uint64_t used_before;
    int64_t empty_until_ms;
    int64_t stalled_since_ms; /* 0 unless a stream waits */
};

struct purse {
    pd_loop *loop;
    const char *sandbox_id;
    uplink *gateway;
    pd_amounts limits;
    struct pocket pockets[PD_COST_COUNT];
    pd_list waiting;
    pd_task settle;
    pd_timer *period;
    bool period_runs;

    uplink_call *draw;
    pd_amounts asked; /* as needed, by that draw */
    bool outdated;    /* the limits have changed since it began */
    pd_timer *retry;
    bool resting; /* until that fires */

    const pd_error *shortage;
    pd_callback *ran_dry;
    void *user;
};

struct payment {
    pd_list link;
    pd_amounts price;
    payment_done *done;
    void *user;
};

static bool is_free(const purse *own, pd_cost cost)
{
    return own->limits.of[cost] == PD_NO_LIMIT;
}

static bool is_empty(const purse *own, pd_cost cost)
{
    return pd_monotonic_ms() < own->pockets[cost].empty_until_ms;
}

static uint64_t required(const purse *own, pd_amounts price, pd_cost cost)
{
    bool bytes = cost == PD_COST_SENT_BYTES || cost == PD_COST_RECEIVED_BYTES;
    return is_free(own, cost) ? 0 : price.of[cost] + (bytes && price.of[PD_COST_REQUESTS]);
}

static bool can_pay(const purse *own, pd_amounts price)
{
    PD_EACH_COST (cost)
        if (own->pockets[cost].held < required(own, price, cost))
            return false;
    return true;
}

static int check_prospects(const purse *own, pd_amounts price, pd_error *err)
{
    PD_EACH_COST (cost)
        if (own->pockets[cost].held < required(own, price, cost) && is_empty(own, cost))
            return pd_budget_fail_short(cost, own->limits.of[cost], err);
    return 0;
}

static void start_period(purse *own)
{
    if (!own->period_runs)
        pd_timer_start(own->period, PERIOD_MS);
    own->period_runs = true;
}

static void take(purse *own, pd_cost cost, uint64_t amount)
{
    struct pocket *pocket = &own->pockets[cost];
    if (is_free(own, cost))
        return;
    pd_assert(amount <= pocket->held);
    pocket->held -= amount;
    pocket->used += amount;
    if (pocket->held < pocket->low_water)
        pd_task_schedule(&own->settle);
}

static bool pay_if_able(purse *own, pd_amounts price)
{
    if (!can_pay(own, price))
        return false;
    PD_EACH_COST (cost)
        take(own, cost, price.of[cost]);
    return true;
}

static void keep_only(struct pocket *pocket, uint64_t kept)
{
    if (pocket->held <= kept)
        return;
    pocket->unused += pocket->held - kept;
    pocket->held = kept;
    pocket->low_water = kept / 2;
    pocket->empty_until_ms = 0;
}

static void finish(payment *pending, const pd_error *refusal)
{
    payment_done *done = pending->done;
    void *user = pending->user;
    payment_cancel(pending);
    done(user, refusal);
}

/* Those that cannot be paid yet go on waiting, unless there is a `failure`. A callback may cancel
 * any payment, and begin others. */
static void serve_waiting(purse *own, const pd_error *failure)
{
    pd_list due;
    pd_list_init(&due);
    pd_list_move(&own->waiting, &due);
    for (pd_list *node; (node = pd_list_shift(&due));) {
        payment *pending = PD_CONTAINER(node, payment, link);
        pd_error refusal;
        if (pay_if_able(own, pending->price))
            finish(pending, NULL);
        else if (check_prospects(own, pending->price, &refusal) < 0)
            finish(pending, &refusal);
        else if (failure)
            finish(pending, failure);
        else
            pd_list_append(&own->waiting, node);
    }
}

static void serve_stalled(purse *own, pd_cost cost)
{
    struct pocket *pocket = &own->pockets[cost];
    bool may_move = pocket->held > 0 || is_free(own, cost);
    if (!pocket->stalled_since_ms || (!may_move && !is_empty(own, cost)))
        return;
    pocket->stalled_since_ms = 0;
    if (may_move)
        return;
    pd_error shortage;
    pd_budget_fail_short(cost, own->limits.of[cost], &shortage);
    own->shortage = &shortage;
    own->ran_dry(own->user);
    own->shortage = NULL;
}

static uint64_t need_of(purse *own, pd_cost cost)
{
    const struct pocket *pocket = &own->pockets[cost];
    uint64_t wanted = pocket->stalled_since_ms ? STALLED_NEED : 0;
    PD_LIST_EACH (node, &own->waiting)
        wanted += required(own, PD_CONTAINER(node, payment, link)->price, cost);
    return wanted - PD_MIN(wanted, pocket->held);
}

static uint64_t forecast(const purse *own, pd_cost cost)
{
    const struct pocket *pocket = &own->pockets[cost];
    return PD_MIN(PD_MAX(pocket->used + pocket->used_before, ahead[cost].least), ahead[cost].most);
}

static pd_amounts take_unused(purse *own)
{
    pd_amounts unused;
    PD_EACH_COST (cost) {
        unused.of[cost] = own->pockets[cost].unused;
        own->pockets[cost].unused = 0;
    }
    return unused;
}

/* Without `answered`, it only gives back. */
static void draw(purse *own, pd_amounts needed, pd_amounts extra, uplink_answered *answered)
{
    pd_amounts unused = take_unused(own);
    if (!pd_amounts_any(unused) && !pd_amounts_any(needed) && !pd_amounts_any(extra))
        return;
    pd_autoarena pd_arena arena = {0};
    Paddock__Internal__V1__Draw amounts = PADDOCK__INTERNAL__V1__DRAW__INIT;
    amounts.unused = pd_amounts_describe(unused, &arena);
    amounts.needed = pd_amounts_describe(needed, &arena);
    amounts.extra = pd_amounts_describe(extra, &arena);
    Paddock__Internal__V1__ProxyToGateway__DrawShare share =
        PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__DRAW_SHARE__INIT;
    share.sandbox_id = (char *)own->sandbox_id;
    share.draw = &amounts;
    Paddock__Internal__V1__ProxyToGateway question = PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__INIT;
    question.kind_case = PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__KIND_DRAW_SHARE;
    question.draw_share = &share;
    own->asked = needed;
    own->outdated = false;
    if (answered)
        own->draw = uplink_ask(own->gateway, &question, answered, own);
    else
        uplink_tell(own->gateway, &question);
}

static void receive(purse *own, pd_amounts granted)
{
    PD_EACH_COST (cost) {
        struct pocket *pocket = &own->pockets[cost];
        if (own->outdated) {
            pocket->unused += granted.of[cost];
            continue;
        }
        pocket->held += granted.of[cost];
        if (granted.of[cost] > own->asked.of[cost])
            pocket->low_water = (granted.of[cost] - own->asked.of[cost]) / 2;
        if (granted.of[cost] < own->asked.of[cost])
            pocket->empty_until_ms = pd_monotonic_ms() + PERIOD_MS;
    }
    start_period(own);
}

/* Streams wait for the governor for as long as they are open, but nothing new begins. */
static void do_without(purse *own, const char *cause)
{
    pd_error failure;
    pd_error_set(&failure, PD_UNAVAILABLE, "",
                 "the sandbox has a budget, and nothing could be drawn from it (%s); try again",
                 cause);
    own->resting = true;
    pd_timer_start(own->retry, RETRY_MS);
    serve_waiting(own, &failure);
}

static void settle(void *user);

static void drawn(void *user, const Paddock__Internal__V1__GatewayToProxy *answer,
                  const pd_error *failure)
{
    purse *own = user;
    own->draw = NULL;
    if (failure || answer->kind_case != PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__KIND_SHARE) {
        do_without(own, failure ? failure->message : "the answer is of another kind");
        return;
    }
    receive(own, pd_amounts_of(answer->share->granted));
    settle(own);
}

static void replenish(purse *own)
{
    pd_amounts needed, extra = {0};
    PD_EACH_COST (cost) {
        struct pocket *pocket = &own->pockets[cost];
        needed.of[cost] = need_of(own, cost);
        if (!needed.of[cost] && pocket->held >= pocket->low_water)
            continue;
        extra.of[cost] = forecast(own, cost);
        pocket->low_water = 0;
    }
    draw(own, needed, extra, drawn);
}

static void settle(void *user)
{
    purse *own = user;
    serve_waiting(own, NULL);
    serve_stalled(own, PD_COST_SENT_BYTES);
    serve_stalled(own, PD_COST_RECEIVED_BYTES);
    if (!own->draw && !own->resting)
        replenish(own);
}

static void end_rest(void *user)
{
    purse *own = user;
    own->resting = false;
    settle(own);
}

static void end_period(void *user)
{
    purse *own = user;
    own->period_runs = false;
    PD_EACH_COST (cost) {
        struct pocket *pocket = &own->pockets[cost];
        if (pd_list_empty(&own->waiting))
            keep_only(pocket, pocket->used ? 2 * forecast(own, cost) : 0);
        if (pocket->held || pocket->used)
            start_period(own);
        pocket->used_before = pocket->used;
        pocket->used = 0;
    }
    settle(own);
}

purse *purse_new(pd_loop *loop, const char *sandbox_id, uplink *gateway, pd_callback *ran_dry,
                 void *user)
{
    purse *own = pd_new(purse);
    *own = (purse){.loop = loop,
                   .sandbox_id = sandbox_id,
                   .gateway = gateway,
                   .limits = pd_budget_limits(NULL),
                   .period = pd_timer_new(loop, end_period, own),
                   .retry = pd_timer_new(loop, end_rest, own),
                   .ran_dry = ran_dry,
                   .user = user};
    pd_list_init(&own->waiting);
    pd_task_init(&own->settle, loop, settle, own);
    return own;
}

void purse_free(purse *own)
{
    if (!own)
        return;
    pd_assert(pd_list_empty(&own->waiting));
    uplink_cancel(own->draw);
    PD_EACH_COST (cost)
        keep_only(&own->pockets[cost], 0);
    draw(own, (pd_amounts){0}, (pd_amounts){0}, NULL);
    pd_task_cancel(&own->settle);
    pd_timer_free(own->period);
    pd_timer_free(own->retry);
    free(own);
}

void purse_set_budget(purse *own, const Paddock__V1__Budget *budget)
{
    pd_amounts limits = pd_budget_limits(budget);
    if (memcmp(&limits, &own->limits, sizeof limits) == 0)
        return;
    own->limits = limits;
    own->outdated = true;
    PD_EACH_COST (cost) {
        keep_only(&own->pockets[cost], 0);
        own->pockets[cost].low_water = 0;
        own->pockets[cost].empty_until_ms = 0;
    }
    pd_task_schedule(&own->settle);
}

pd_amounts purse_fare(const char *host, size_t secret_count)
{
    return (pd_amounts){{[PD_COST_REQUESTS] = 1,
                         [PD_COST_SENT_BYTES] = host ? strlen(host) : 0,
                         [PD_COST_SECRET_USES] = secret_count}};
}

payment *purse_pay(purse *own, pd_amounts price, payment_done *done, void *user)
{
    if (pay_if_able(own, price))
        return NULL;
    payment *pending = pd_new(payment);
    *pending = (payment){.price = price, .done = done, .user = user};
    pd_list_append(&own->waiting, &pending->link);
    pd_task_schedule(&own->settle);
    return pending;
}

void payment_cancel(payment *pending)
{
    if (pending)
        pd_list_remove(&pending->link);
    free(pending);
}

void purse_put_back(purse *own, pd_amounts price)
{
    PD_EACH_COST (cost)
        own->pockets[cost].held += is_free(own, cost) ? 0 : price.of[cost];
    start_period(own);
}

size_t purse_allow(purse *own, pd_cost cost, size_t wanted)
{
    struct pocket *pocket = &own->pockets[cost];
    if (is_free(own, cost))
        return wanted;
    if (pocket->held == 0 && !pocket->stalled_since_ms) {
        pocket->stalled_since_ms = pd_monotonic_ms();
        pd_task_schedule(&own->settle);
    }
    return PD_MIN(wanted, pocket->held);
}

/* The longer a draw takes, the less often streams look. */
int64_t purse_spend(purse *own, pd_cost cost, size_t amount)
{
    take(own, cost, amount);
    int64_t since_ms = own->pockets[cost].stalled_since_ms;
    return since_ms ? PD_MIN(1 + (pd_monotonic_ms() - since_ms) / 4, RETRY_MS) : 0;
}

int purse_check(const purse *own, pd_error *err)
{
    return own->shortage ? pd_fail_with(err, own->shortage) : 0;
}
