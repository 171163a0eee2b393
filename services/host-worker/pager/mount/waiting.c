#include "services/host-worker/pager/mount/waiting.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"

enum { KILL_CHECK_MS = 500, MAX_STATUS_SIZE = 65536 };

/* What this process knows of the request at the same place in the table. */
typedef struct waiter {
    pd_list link;
    shortfall lack;
    int64_t fetch_at_ms;
    int64_t kill_check_ms;
    int failure;
    bool to_check; /* blocks may have come since it was last looked at */
} waiter;

struct waiting {
    pd_monitor monitor;
    waiting_table *table;
    file_system *system;
    pd_list queue; /* oldest first */
    pd_list spare;
    waiter waiters[MOUNT_MAX_WAITING];
};

static size_t place_of(const waiting *self, const waiter *each)
{
    return each - self->waiters;
}

static const struct fuse_in_header *request_of(const waiting *self, const waiter *each)
{
    return (const struct fuse_in_header *)self->table->requests[place_of(self, each)];
}

waiting *waiting_new(waiting_table *table, file_system *system)
{
    waiting *self = pd_new(waiting);
    self->table = table;
    self->system = system;
    pd_monitor_init(&self->monitor);
    pd_list_init(&self->queue);
    pd_list_init(&self->spare);
    return self;
}

void waiting_adopt(waiting *self, waiting_filter *still_waits, void *context)
{
    for (size_t i = 0; i < MOUNT_MAX_WAITING; i++) {
        waiter *each = &self->waiters[i];
        each->to_check = true;
        if (self->table->used[i] && !still_waits(context, request_of(self, each)))
            self->table->used[i] = false;
        pd_list_append(self->table->used[i] ? &self->queue : &self->spare, &each->link);
    }
}

bool waiting_has(waiting *self, uint64_t unique)
{
    PD_LOCK(&self->monitor);
    PD_LIST_EACH (node, &self->queue)
        if (request_of(self, PD_CONTAINER(node, waiter, link))->unique == unique)
            return true;
    return false;
}

static uint64_t end_of(pager_extent extent)
{
    return extent.offset + extent.length;
}

static bool satisfies(const pager_fetch *fetch, const shortfall *lack)
{
    return pd_text_equal(fetch->image_id, lack->fetch.image_id) &&
           fetch->extent.offset <= lack->needed.offset &&
           end_of(lack->needed) <= end_of(fetch->extent);
}

void waiting_add(waiting *self, const struct fuse_in_header *request, const shortfall *lack)
{
    PD_LOCK(&self->monitor);
    while (pd_list_empty(&self->spare))
        pd_monitor_wait(&self->monitor);
    waiter *fresh = PD_CONTAINER(pd_list_shift(&self->spare), waiter, link);
    *fresh = (waiter){.lack = *lack, .to_check = true};
    fresh->kill_check_ms = pd_monotonic_ms() + KILL_CHECK_MS;
    PD_LIST_EACH (node, &self->queue) {
        const waiter *other = PD_CONTAINER(node, waiter, link);
        if (!other->failure && satisfies(&other->lack.fetch, lack) &&
            other->fetch_at_ms > fresh->fetch_at_ms) {
            fresh->lack.fetch = other->lack.fetch;
            fresh->fetch_at_ms = other->fetch_at_ms;
        }
    }
    memcpy(self->table->requests[place_of(self, fresh)], request, request->len);
    self->table->used[place_of(self, fresh)] = true;
    pd_list_append(&self->queue, &fresh->link);
    pd_monitor_notify(&self->monitor);
}

/* The kernel lets no thread die while it waits for an answer, so a VM could not be destroyed while
 * the store is away. FUSE_INTERRUPT cannot tell: it also comes for signals that the VMM handles. */
static bool is_being_killed(uint32_t thread)
{
    pd_autofree char *path = pd_format("/proc/%u/status", thread);
    pd_autobuffer pd_buffer status = {0};
    if (pd_file_read(AT_FDCWD, path, MAX_STATUS_SIZE, &status, NULL) < 0)
        return false;
    const char *pending = strstr(pd_buffer_text(&status), "\nSigPnd:");
    return pending && strtoull(pending + strlen("\nSigPnd:"), NULL, 16) >> (SIGKILL - 1) & 1;
}

/* A waiter that is due for a look, or NULL. */
static waiter *next_to_check(waiting *self, int64_t now)
{
    PD_LIST_EACH (node, &self->queue) {
        waiter *each = PD_CONTAINER(node, waiter, link);
        if (each->to_check || each->kill_check_ms <= now)
            return each;
    }
    return NULL;
}

static waiter *await_check(waiting *self)
{
    PD_LOCK(&self->monitor);
    waiter *due;
    while (!(due = next_to_check(self, pd_monotonic_ms()))) {
        if (pd_list_empty(&self->queue))
            pd_monitor_wait(&self->monitor);
        else
            pd_monitor_wait_until(&self->monitor, pd_monotonic_ms() + KILL_CHECK_MS);
    }
    due->to_check = false;
    return due;
}

/* Whether the wait is over. It looks outside the lock, because a volume may be busy. */
static bool check(waiting *self, waiter *due, int *failure)
{
    const struct fuse_in_header *request = request_of(self, due);
    shortfall lack;
    *failure = 0;
    if (!operation_lacks(self->system, request, &lack))
        return true;
    bool killed = false;
    if (due->kill_check_ms <= pd_monotonic_ms()) {
        killed = is_being_killed(request->pid);
        due->kill_check_ms = pd_monotonic_ms() + KILL_CHECK_MS;
    }
    PD_LOCK(&self->monitor);
    if (!satisfies(&due->lack.fetch, &lack)) {
        due->lack.fetch = lack.fetch;
        due->fetch_at_ms = 0;
        pd_monitor_notify(&self->monitor);
    }
    due->lack.needed = lack.needed;
    *failure = killed ? EINTR : due->failure;
    return *failure != 0;
}

const struct fuse_in_header *waiting_take(waiting *self, int *failure)
{
    for (;;) {
        waiter *due = await_check(self);
        if (check(self, due, failure))
            return request_of(self, due);
    }
}

void waiting_done(waiting *self, const struct fuse_in_header *request)
{
    size_t place = ((const uint8_t *)request - self->table->requests[0]) / MOUNT_REQUEST_SIZE;
    self->table->used[place] = false;
    madvise(self->table->requests[place], MOUNT_REQUEST_SIZE, MADV_REMOVE);
    PD_LOCK(&self->monitor);
    pd_list_remove(&self->waiters[place].link);
    pd_list_append(&self->spare, &self->waiters[place].link);
    pd_monitor_notify(&self->monitor);
}

/* The waiter whose fetch is due first, or NULL. */
static const waiter *first_to_fetch(waiting *self)
{
    const waiter *first = NULL;
    PD_LIST_EACH (node, &self->queue) {
        const waiter *each = PD_CONTAINER(node, waiter, link);
        if (each->lack.needed.length && !each->failure &&
            (!first || each->fetch_at_ms < first->fetch_at_ms))
            first = each;
    }
    return first;
}

int waiting_next_fetch(waiting *self, int64_t wait_ms, pager_fetch *fetch, pd_error *err)
{
    int64_t deadline = pd_monotonic_ms() + wait_ms;
    PD_LOCK(&self->monitor);
    const waiter *first;
    while (!(first = first_to_fetch(self)) || first->fetch_at_ms > pd_monotonic_ms()) {
        if (pd_monotonic_ms() >= deadline)
            return pd_fail(err, PD_DEADLINE_EXCEEDED, "nothing is to be fetched");
        pd_monitor_wait_until(&self->monitor,
                              first ? PD_MIN(deadline, first->fetch_at_ms) : deadline);
    }
    *fetch = first->lack.fetch;
    PD_LIST_EACH (node, &self->queue) {
        waiter *each = PD_CONTAINER(node, waiter, link);
        if (satisfies(fetch, &each->lack)) {
            each->lack.fetch = *fetch;
            each->fetch_at_ms = pd_monotonic_ms() + WAITING_REFETCH_MS;
        }
    }
    return 0;
}

void waiting_refuse(waiting *self, const pager_fetch *fetch)
{
    PD_LOCK(&self->monitor);
    PD_LIST_EACH (node, &self->queue) {
        waiter *each = PD_CONTAINER(node, waiter, link);
        if (pd_text_equal(fetch->image_id, each->lack.fetch.image_id) &&
            each->lack.needed.offset < end_of(fetch->extent) &&
            fetch->extent.offset < end_of(each->lack.needed)) {
            each->failure = EIO;
            each->to_check = true;
        }
    }
    pd_monitor_notify(&self->monitor);
}

void waiting_recheck(waiting *self)
{
    PD_LOCK(&self->monitor);
    PD_LIST_EACH (node, &self->queue)
        PD_CONTAINER(node, waiter, link)->to_check = true;
    pd_monitor_notify(&self->monitor);
}
