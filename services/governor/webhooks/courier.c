#include "services/governor/webhooks/courier.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/metrics.h"
#include "common/loop/ticker.h"
#include "common/web/fetch.h"
#include "services/governor/webhooks/signature.h"
#include "services/governor/webhooks/table.h"

enum {
    LOOK_MS = 2000,
    TIMEOUT_MS = 10000,
    /* Longer than the broker's and the scheduler's answers and a try on each address take. */
    TURN_MS = 60000,
};

struct courier {
    pd_db *db;
    tenant_keys *keys;
    pd_web *web;
    pd_rpc_channel *scheduler;
    pd_ticker *threads[COURIER_THREADS];
    atomic_bool stop;
};

static pd_metric tries = {
    "paddock_webhook_deliveries_total", PD_COUNTER, "Tries to deliver a message.", {"outcome"}};

int64_t courier_pause_ms(int64_t attempt)
{
    static const int64_t seconds[] = {1, 5, 15, 60, 300, 1800, 7200, 28800, 50400};
    return attempt <= (int64_t)PD_COUNT(seconds) ? seconds[attempt - 1] * 1000 : 0;
}

static bool goes_on(void *user)
{
    const courier *self = user;
    return !self->stop;
}

static int send_signed(courier *self, const struct delivery *due, pd_fetch_request *request,
                       pd_arena *arena, pd_error *err)
{
    int64_t time = pd_wall_ms() / 1000;
    const char *signature = webhook_sign(due->secret, due->id, time, due->payload, arena, err);
    if (!signature)
        return -1;
    request->headers = (const char *[]){
        "Content-Type: application/json",
        pd_arena_format(arena, "webhook-id: %s", due->id),
        pd_arena_format(arena, "webhook-timestamp: %jd", (intmax_t)time),
        pd_arena_format(arena, "webhook-signature: %s", signature),
        NULL,
    };
    pd_fetch_reply reply;
    if (pd_fetch(self->web, request, &reply, err) < 0)
        return -1;
    if (reply.status / 100 != 2)
        return pd_fail(err, PD_UNAVAILABLE, "%s answered with status %ld", request->url.host,
                       reply.status);
    return 0;
}

static int deliver(courier *self, const struct delivery *due, pd_arena *arena, pd_error *err)
{
    pd_auto(pd_policy) pd_policy *reach =
        pd_reach_of_tenant(self->web, self->scheduler, due->tenant_id, NULL);
    if (!reach) /* the cause may hold the fleet's addresses, and the tenant reads this */
        return pd_fail(err, PD_UNAVAILABLE, "the tenant's network grant could not be read");
    pd_fetch_request request = {
        .reach = reach,
        .body = due->payload,
        .body_size = strlen(due->payload),
        .timeout_ms = TIMEOUT_MS,
        .still_wanted = goes_on,
        .user = self,
    };
    if (!pd_web_url_parse(due->url, NULL, arena, &request.url))
        return pd_fail(err, PD_DATA_LOSS, "its URL is damaged; set it again");
    return send_signed(self, due, &request, arena, err);
}

static int deliver_all(void *user, pd_error *err)
{
    courier *self = user;
    while (!self->stop) {
        pd_autoarena pd_arena arena = {0};
        struct delivery due;
        int64_t now_us = pd_wall_us();
        if (webhooks_take(self->db, now_us, now_us + TURN_MS * INT64_C(1000), &due, &arena, err) <
            0)
            return -1;
        if (!due.id)
            break;
        pd_error failure = {0};
        bool failed = webhooks_open(self->keys, &due, &arena, &failure) < 0 ||
                      deliver(self, &due, &arena, &failure) < 0;
        int64_t pause_ms = failed ? courier_pause_ms(due.attempts + 1) : 0;
        pd_metric_add(&tries, PD_LABELS(!failed ? "ok" : pause_ms ? "failed" : "dropped"), 1);
        now_us = pd_wall_us();
        if (webhooks_settle(self->db, &due, failed ? failure.message : "", now_us,
                            pause_ms ? now_us + pause_ms * 1000 : 0, err) < 0)
            return -1;
    }
    return 0;
}

courier *courier_start(pd_db *db, tenant_keys *keys, pd_web *web, pd_rpc_channel *scheduler)
{
    courier *self = pd_new(courier);
    *self = (courier){db, keys, web, scheduler};
    /* One keeps to the times of retries while the fleet is at rest. */
    for (size_t i = 0; i < COURIER_THREADS; i++)
        self->threads[i] = (i ? pd_ticker_start_dozing : pd_ticker_start)(
            "delivery to webhooks", LOOK_MS, deliver_all, self);
    return self;
}

void courier_hurry(courier *self)
{
    for (size_t i = 0; self && i < COURIER_THREADS; i++)
        pd_ticker_hurry(self->threads[i], 0);
}

void courier_stop(courier *self)
{
    self->stop = true;
    for (size_t i = 0; i < COURIER_THREADS; i++)
        pd_ticker_stop(self->threads[i]);
    free(self);
}
