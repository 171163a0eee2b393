#include "services/scheduler/fleet/inspector.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/lock.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/random.h"
#include "common/loop/pool.h"
#include "services/scheduler/fleet/inspection.h"
#include "services/scheduler/policy/pace.h"
#include "services/scheduler/store/heartbeats.h"

#define MAX_THREADS 64
/* Heartbeats are recorded together. One waits this long for each host, so hardly at all among few.
 */
#define LINGER_US_PER_HOST 100
#define MAX_LINGER_MS 200
#define IDLE_ROUND_MS 60000

/* The next inspection of a host. A newer one replaces one that has not begun. */
struct order {
    pd_arena arena;
    struct worker worker;
    const host_report *heartbeat; /* NULL to ask the host in any case */
    int64_t heard_time;
    bool lease_expired;
};

struct desk {
    struct inspector *inspector;
    struct order *next;
    bool busy;
    bool in_touch; /* the last inspection succeeded; only the one under way uses this */
    bool warned;
    int64_t rest_until_ms;
};

struct inspector {
    struct scheduler *scheduler;
    pd_bus_subscription *heartbeats;
    pd_pool *pool;
    pd_ticker *recorder;
    struct heartbeats recorded; /* only the recorder uses it */
    pd_monitor monitor;
    pd_map desks;      /* by host id */
    pd_map unrecorded; /* the same, with the order of its last heartbeat */
};

static void order_free(void *user)
{
    struct order *order = user;
    if (!order)
        return;
    pd_arena_done(&order->arena);
    free(order);
}

static struct order *take_order(struct desk *desk)
{
    PD_LOCK(&desk->inspector->monitor);
    struct order *order = pd_take(desk->next);
    desk->busy = order != NULL;
    return order;
}

static size_t count_hosts(struct inspector *inspector)
{
    PD_LOCK(&inspector->monitor);
    return inspector->desks.count;
}

static void carry_out(struct desk *desk, const struct order *order)
{
    /* Asking a host that is new or back opens the connection before a create needs it. */
    const host_report *heartbeat = desk->in_touch ? order->heartbeat : NULL;
    if (heartbeat && pd_monotonic_ms() < desk->rest_until_ms && !pace_is_urgent(heartbeat))
        return;
    pd_error err;
    bool was_calm = false;
    desk->in_touch = inspect_host(desk->inspector->scheduler, order->worker, heartbeat,
                                  order->lease_expired, &was_calm, &err) == 0;
    uint8_t chance;
    pd_random_bytes(&chance, sizeof chance);
    desk->rest_until_ms =
        was_calm && order->heartbeat
            ? pd_monotonic_ms() +
                  pace_rest_ms(order->heartbeat, count_hosts(desk->inspector), chance)
            : 0;
    if (!desk->in_touch && !desk->warned)
        pd_log_warn("cannot reconcile host %s: %s", order->worker.host_id, err.message);
    desk->warned = !desk->in_touch;
}

static void work(void *user)
{
    struct desk *desk = user;
    for (struct order *order; (order = take_order(desk)); order_free(order))
        if (!desk->inspector->scheduler->stopping)
            carry_out(desk, order);
}

static void submit(struct inspector *inspector, struct order *order)
{
    PD_LOCK(&inspector->monitor);
    struct desk *desk = pd_map_get(&inspector->desks, order->worker.host_id);
    if (!desk) {
        desk = pd_new(struct desk);
        desk->inspector = inspector;
        pd_map_put(&inspector->desks, order->worker.host_id, desk);
    }
    order_free(desk->next);
    desk->next = order;
    if (!desk->busy)
        pd_pool_submit(inspector->pool, work, NULL, desk);
    desk->busy = true;
}

void inspector_request(struct inspector *inspector, struct worker worker, bool lease_expired)
{
    if (!worker.address)
        return;
    struct order *order = pd_new(struct order);
    order->worker.host_id = pd_arena_strdup(&order->arena, worker.host_id);
    order->worker.address = pd_arena_strdup(&order->arena, worker.address);
    order->lease_expired = lease_expired;
    submit(inspector, order);
}

/* The pass goes no further than here. */
static int check_sender(const struct scheduler *scheduler, const char *subject, const char *host_id,
                        host_report *report, pd_error *err)
{
    const char *pass = report->pass;
    report->pass = "";
    return host_subject_is_shared(subject)
               ? secret_check_heartbeat_pass(&scheduler->secret, host_id, pass, err)
               : 0;
}

static struct order **take_unrecorded(struct inspector *inspector, size_t *count)
{
    PD_LOCK(&inspector->monitor);
    struct order **orders = (struct order **)pd_map_values(&inspector->unrecorded);
    *count = inspector->unrecorded.count;
    pd_map_done(&inspector->unrecorded, NULL);
    return orders;
}

static int record_heartbeats(void *user, pd_error *err)
{
    struct inspector *inspector = user;
    size_t count;
    pd_autofree struct order **orders = take_unrecorded(inspector, &count);
    if (count == 0)
        return 0;
    pd_autoarena pd_arena arena = {0};
    struct host_list heard = {pd_arena_array(&arena, count, sizeof *heard.items), count};
    for (size_t i = 0; i < count; i++)
        heard.items[i] =
            (struct host){orders[i]->worker.host_id, orders[i]->heartbeat, orders[i]->heard_time};
    int result = heartbeats_record(&inspector->recorded, inspector->scheduler->db, heard, err);
    for (size_t i = 0; i < count; i++)
        if (result == 0)
            submit(inspector, orders[i]);
        else
            order_free(orders[i]);
    return result;
}

static void record_soon(struct inspector *inspector, struct order *order)
{
    PD_LOCK(&inspector->monitor);
    order_free(pd_map_put(&inspector->unrecorded, order->worker.host_id, order));
    pd_ticker_hurry(
        inspector->recorder,
        PD_MIN((int64_t)inspector->desks.count * LINGER_US_PER_HOST / US_PER_MS, MAX_LINGER_MS));
}

static void on_heartbeat(void *user, const char *subject, const void *data, size_t length)
{
    struct inspector *inspector = user;
    struct order *order = pd_new(struct order);
    host_report *report;
    pd_error err;
    if (host_parse_heartbeat(subject, data, length, &order->worker.host_id, &report, &order->arena,
                             &err) < 0 ||
        check_sender(inspector->scheduler, subject, order->worker.host_id, report, &err) < 0) {
        pd_log_warn("dropped a heartbeat on %s: %s", subject, err.message);
        order_free(order);
        return;
    }
    order->worker.address = report->address;
    order->heartbeat = report;
    order->heard_time = pd_wall_us();
    record_soon(inspector, order);
}

struct inspector *inspector_start(struct scheduler *scheduler)
{
    struct inspector *inspector = pd_new(struct inspector);
    inspector->scheduler = scheduler;
    inspector->pool = pd_pool_new(scheduler->loop, MAX_THREADS);
    pd_monitor_init(&inspector->monitor);
    inspector->recorder =
        pd_ticker_start("heartbeats", IDLE_ROUND_MS, record_heartbeats, inspector);
    inspector->heartbeats =
        pd_bus_subscribe(scheduler->bus, PD_SUBJECT_HOST_PREFIX "*.*", on_heartbeat, inspector);
    return inspector;
}

void inspector_stop(struct inspector *inspector)
{
    if (!inspector)
        return;
    pd_bus_subscription_free(inspector->heartbeats);
    pd_ticker_stop(inspector->recorder);
    heartbeats_done(&inspector->recorded);
    pd_map_done(&inspector->unrecorded, order_free);
    pd_pool_free(inspector->pool);
    pd_map_done(&inspector->desks, free);
    pd_monitor_done(&inspector->monitor);
    free(inspector);
}
