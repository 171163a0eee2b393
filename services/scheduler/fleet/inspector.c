#include "services/scheduler/fleet/inspector.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/lock.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/loop/pool.h"
#include "services/scheduler/fleet/inspection.h"
#include "services/scheduler/store/hosts.h"

#define MAX_THREADS 64

/* The next inspection of a host. A newer one replaces one that has not begun. */
struct order {
    pd_arena arena;
    struct worker worker;
    const host_report *heartbeat; /* NULL to ask the host in any case */
    bool lease_expired;
};

struct desk {
    struct inspector *inspector;
    struct order *next;
    bool busy;
    bool in_touch; /* the last inspection succeeded; only the one under way uses this */
    bool warned;
};

struct inspector {
    struct scheduler *scheduler;
    pd_bus_subscription *heartbeats;
    pd_pool *pool;
    pd_monitor monitor;
    pd_map desks; /* by host id */
};

static void order_free(struct order *order)
{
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

static void carry_out(struct desk *desk, const struct order *order)
{
    /* Asking a host that is new or back opens the connection before a create needs it. */
    const host_report *heartbeat = desk->in_touch ? order->heartbeat : NULL;
    pd_error err;
    desk->in_touch = inspect_host(desk->inspector->scheduler, order->worker, heartbeat,
                                  order->lease_expired, &err) == 0;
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

static void on_heartbeat(void *user, const char *subject, const void *data, size_t length)
{
    struct inspector *inspector = user;
    struct order *order = pd_new(struct order);
    host_report *report;
    pd_error err;
    if (host_parse_heartbeat(subject, data, length, &order->worker.host_id, &report, &order->arena,
                             &err) < 0 ||
        check_sender(inspector->scheduler, subject, order->worker.host_id, report, &err) < 0 ||
        hosts_record_heartbeat(inspector->scheduler->db, order->worker.host_id, report,
                               pd_wall_us(), &err) < 0) {
        pd_log_warn("dropped a heartbeat on %s: %s", subject, err.message);
        order_free(order);
        return;
    }
    order->worker.address = report->address;
    order->heartbeat = report;
    submit(inspector, order);
}

struct inspector *inspector_start(struct scheduler *scheduler)
{
    struct inspector *inspector = pd_new(struct inspector);
    inspector->scheduler = scheduler;
    inspector->pool = pd_pool_new(scheduler->loop, MAX_THREADS);
    pd_monitor_init(&inspector->monitor);
    inspector->heartbeats =
        pd_bus_subscribe(scheduler->bus, PD_SUBJECT_HOST_PREFIX "*.*", on_heartbeat, inspector);
    return inspector;
}

void inspector_stop(struct inspector *inspector)
{
    if (!inspector)
        return;
    pd_bus_subscription_free(inspector->heartbeats);
    pd_pool_free(inspector->pool);
    pd_map_done(&inspector->desks, free);
    pd_monitor_done(&inspector->monitor);
    free(inspector);
}
