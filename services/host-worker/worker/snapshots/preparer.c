#include "services/host-worker/worker/snapshots/preparer.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/lock.h"
#include "common/base/log.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "services/host-worker/worker/guest/startup.h"
#include "services/host-worker/worker/shape.h"

/* How often it looks for new templates, and for bases that have gone. */
#define CHECK_INTERVAL_MS 2000
/* Of those in other shapes than their templates' own. */
#define MAX_WISHES 4
/* How long the failure of such a one is kept for a create that comes back. */
#define WISH_MEMORY_MS 600000

struct preparer {
    bases *origins;
    const char *templates_dir;
    pthread_t thread;
    pd_monitor monitor;
    pd_list orders;
    bool closing;
};

enum order_state { ORDER_WAITING, ORDER_MADE, ORDER_FAILED };

/* Only the thread removes one. */
struct order {
    pd_list link;
    char *name;
    char *digest;
    vm_shape shape;
    bool is_wish; /* of a create. Any other lasts as long as its template. */
    enum order_state state;
    pd_error failure;
    bool is_reported;
    unsigned waiters;
    int64_t end_ms;
    base *kept; /* by the thread, so that other bases do not push it out */
};

static bool is_for(const struct order *order, const char *name, const char *digest)
{
    return pd_text_equal(order->name, name) && pd_text_equal(order->digest, digest);
}

static size_t count_waiting_wishes(const preparer *self)
{
    size_t count = 0;
    PD_LIST_EACH (node, &self->orders) {
        const struct order *order = PD_CONTAINER(node, struct order, link);
        count += order->is_wish && order->state == ORDER_WAITING;
    }
    return count;
}

/* Under the lock. NULL if too many wait. */
static struct order *find_or_add(preparer *self, const disk_template *source, const vm_shape *shape)
{
    PD_LIST_EACH (node, &self->orders) {
        struct order *order = PD_CONTAINER(node, struct order, link);
        if (is_for(order, source->name, source->record->digest) &&
            shape_equal(&order->shape, shape))
            return order;
    }
    const vm_shape own = shape_from_message(source->record->shape);
    bool is_wish = !shape_equal(shape, &own);
    if (is_wish && count_waiting_wishes(self) >= MAX_WISHES)
        return NULL;
    struct order *order = pd_new(struct order);
    *order = (struct order){.name = pd_strdup(source->name),
                            .digest = pd_strdup(source->record->digest),
                            .shape = *shape,
                            .is_wish = is_wish};
    pd_list_append(&self->orders, &order->link);
    return order;
}

static void order_own_shapes(preparer *self)
{
    pd_autoarena pd_arena arena = {0};
    size_t count = 0;
    char **names = pd_directory_list(AT_FDCWD, self->templates_dir, &arena, &count, NULL);
    for (size_t i = 0; i < count; i++) {
        autotemplate disk_template source;
        if (template_open(self->templates_dir, names[i], &source, NULL) < 0 ||
            !template_has_commands(source.record))
            continue;
        const vm_shape own = shape_from_message(source.record->shape);
        PD_LOCK(&self->monitor);
        find_or_add(self, &source, &own);
    }
}

static void let_go(struct order *order)
{
    if (order->kept)
        base_release(pd_take(order->kept));
}

static void order_free(struct order *order)
{
    let_go(order);
    free(order->name);
    free(order->digest);
    free(order);
}

static void set_state(preparer *self, struct order *order, enum order_state state,
                      const pd_error *failure)
{
    PD_LOCK(&self->monitor);
    order->state = state;
    order->end_ms = pd_monotonic_ms();
    order->is_reported = false;
    if (failure)
        order->failure = *failure;
    pd_monitor_notify(&self->monitor);
}

static enum order_state state_of(preparer *self, const struct order *order)
{
    PD_LOCK(&self->monitor);
    return order->state;
}

static const pd_error replaced = {PD_FAILED_PRECONDITION, PD_REASON_TEMPLATE_STARTING,
                                  "the template has just been replaced; try again"};

static void fulfil(preparer *self, struct order *order, const disk_template *source)
{
    pd_auto(base) base *made = bases_peek(self->origins, source, &order->shape);
    let_go(order);
    pd_error err;
    if (!made) {
        set_state(self, order, ORDER_WAITING, NULL);
        pd_log_info("starting the template '%s' for its snapshot", order->name);
        made = bases_acquire(self->origins, source, &order->shape, BASE_STARTED, &err);
    }
    if (!made && !template_is_current(source))
        err = replaced;
    else if (!made)
        pd_log_warn("%s", err.message);
    set_state(self, order, made ? ORDER_MADE : ORDER_FAILED, made ? NULL : &err);
    if (!order->is_wish)
        order->kept = pd_take(made);
}

/* Says whether the order is still of use. */
static bool tend(preparer *self, struct order *order)
{
    autotemplate disk_template source;
    if (template_open(self->templates_dir, order->name, &source, NULL) < 0 ||
        !is_for(order, source.name, source.record->digest)) {
        set_state(self, order, ORDER_FAILED, &replaced);
        return false;
    }
    enum order_state state = state_of(self, order);
    if (state == ORDER_WAITING || (state == ORDER_MADE && !order->is_wish))
        fulfil(self, order, &source);
    return !order->is_wish || pd_monotonic_ms() < order->end_ms + WISH_MEMORY_MS;
}

/* NULL after the last, and once it is closing. */
static struct order *next_order(preparer *self, const struct order *after)
{
    PD_LOCK(&self->monitor);
    pd_list *next = after ? after->link.next : self->orders.next;
    return self->closing || next == &self->orders ? NULL : PD_CONTAINER(next, struct order, link);
}

static void drop(preparer *self, struct order *order)
{
    {
        PD_LOCK(&self->monitor);
        if (order->waiters > 0 || order->state == ORDER_WAITING)
            return;
        pd_list_remove(&order->link);
    }
    order_free(order);
}

static bool has_work(const preparer *self)
{
    PD_LIST_EACH (node, &self->orders)
        if (PD_CONTAINER(node, struct order, link)->state == ORDER_WAITING)
            return true;
    return false;
}

/* Returns false once it is closing. */
static bool rest(preparer *self)
{
    PD_LOCK(&self->monitor);
    int64_t due_ms = pd_monotonic_ms() + CHECK_INTERVAL_MS;
    while (!self->closing && !has_work(self) && pd_monotonic_ms() < due_ms)
        pd_monitor_wait_until(&self->monitor, due_ms);
    return !self->closing;
}

static void *prepare_all(void *user)
{
    preparer *self = user;
    do {
        order_own_shapes(self);
        for (struct order *order = next_order(self, NULL), *next; order; order = next) {
            bool is_of_use = tend(self, order);
            next = next_order(self, order);
            if (!is_of_use)
                drop(self, order);
        }
    } while (rest(self));
    return NULL;
}

preparer *preparer_new(bases *origins, const char *templates_dir)
{
    preparer *self = pd_new(preparer);
    *self = (preparer){origins, templates_dir};
    pd_monitor_init(&self->monitor);
    pd_list_init(&self->orders);
    pd_assert(pthread_create(&self->thread, NULL, prepare_all, self) == 0);
    return self;
}

void preparer_stop(preparer *self)
{
    if (!self)
        return;
    PD_LOCK(&self->monitor);
    self->closing = true;
    pd_monitor_notify(&self->monitor);
}

void preparer_free(preparer *self)
{
    if (!self)
        return;
    preparer_stop(self);
    pthread_join(self->thread, NULL);
    for (pd_list *node; (node = pd_list_shift(&self->orders));)
        order_free(PD_CONTAINER(node, struct order, link));
    pd_monitor_done(&self->monitor);
    free(self);
}

/* Under the lock. A failure that nobody has heard of is reported in place of a new attempt. */
static void place(preparer *self, struct order *order)
{
    if (order->state == ORDER_FAILED && !order->is_reported)
        return;
    order->state = ORDER_WAITING;
    pd_monitor_notify(&self->monitor);
}

/* Succeeds once the base is made, and also if it is not worth waiting any longer. */
static int await_order(preparer *self, const disk_template *source, const vm_shape *shape,
                       pd_error *err)
{
    PD_LOCK(&self->monitor);
    struct order *order = find_or_add(self, source, shape);
    if (!order)
        return pd_fail_reason(err, PD_RESOURCE_EXHAUSTED, PD_REASON_NO_CAPACITY,
                              "the host is starting templates in %d other shapes; leave the shape "
                              "out, or try again later",
                              MAX_WISHES);
    place(self, order);
    order->waiters++;
    int64_t deadline_ms = pd_monotonic_ms() + STARTUP_WAIT_MS;
    while (order->state == ORDER_WAITING && !self->closing && pd_monotonic_ms() < deadline_ms)
        pd_monitor_wait_until(&self->monitor, deadline_ms);
    order->waiters--;
    if (self->closing)
        return pd_fail(err, PD_UNAVAILABLE, "the host's worker is stopping");
    order->is_reported = order->state == ORDER_FAILED;
    return order->is_reported ? pd_fail_with(err, &order->failure) : 0;
}

base *preparer_acquire(preparer *self, const disk_template *source, const vm_shape *shape,
                       pd_error *err)
{
    base *made = bases_peek(self->origins, source, shape);
    if (made || await_order(self, source, shape, err) < 0)
        return made;
    made = bases_peek(self->origins, source, shape);
    if (!made)
        pd_error_set(err, PD_FAILED_PRECONDITION, PD_REASON_TEMPLATE_STARTING,
                     "the template '%s' is still starting, which it does once for each shape, and "
                     "which takes minutes in emulation; try again",
                     source->name);
    return made;
}

void preparer_describe(preparer *self, Paddock__Internal__V1__Heartbeat *heartbeat)
{
    PD_LOCK(&self->monitor);
    for (size_t i = 0; i < heartbeat->n_templates; i++) {
        Paddock__Internal__V1__Heartbeat__Template *template = heartbeat->templates[i];
        template->unprepared = template_has_commands(template->record);
        PD_LIST_EACH (node, &self->orders) {
            const struct order *order = PD_CONTAINER(node, struct order, link);
            if (!order->is_wish && is_for(order, template->name, template->record->digest))
                template->unprepared = order->state != ORDER_MADE;
        }
    }
}
