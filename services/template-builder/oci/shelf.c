#include "services/template-builder/oci/shelf.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/lock.h"
#include "common/base/map.h"

enum { MAX_THINGS = 1024, CHECK_INTERVAL_MS = 200 };

typedef struct thing {
    char *key;
    bool ready; /* else it is claimed */
    int fd;
    uint64_t size;
    uint64_t turn; /* of its last use */
    int64_t expire_ms;
} thing;

struct shelf {
    uint64_t max_bytes;
    int64_t lifetime_ms;
    pthread_t sweeper;
    pd_monitor monitor;
    pd_map things;
    uint64_t bytes, turns;
    bool stopping;
};

static void thing_free(void *given)
{
    thing *self = given;
    pd_close(&self->fd);
    free(self->key);
    free(self);
}

static void discard(shelf *self, thing *old)
{
    self->bytes -= old->size;
    thing_free(pd_map_remove(&self->things, old->key));
}

static void touch(shelf *self, thing *used)
{
    used->turn = ++self->turns;
    used->expire_ms = pd_monotonic_ms() + self->lifetime_ms;
}

static thing *least_used(const shelf *self)
{
    pd_autofree thing **all = (thing **)pd_map_values(&self->things);
    thing *found = NULL;
    for (thing **each = all; *each; each++)
        if ((*each)->ready && (!found || (*each)->turn < found->turn))
            found = *each;
    return found;
}

/* Returns when the next thing expires. */
static int64_t tidy(shelf *self)
{
    int64_t now_ms = pd_monotonic_ms();
    for (thing *old; (old = least_used(self)); discard(self, old))
        if (old->expire_ms > now_ms && self->bytes <= self->max_bytes &&
            self->things.count <= MAX_THINGS)
            return old->expire_ms;
    return now_ms + self->lifetime_ms;
}

static void *sweep(void *given)
{
    shelf *self = given;
    PD_LOCK(&self->monitor);
    while (!self->stopping)
        pd_monitor_wait_until(&self->monitor, tidy(self));
    return NULL;
}

shelf *shelf_new(uint64_t max_bytes, int64_t lifetime_ms)
{
    shelf *self = pd_new(shelf);
    *self = (shelf){max_bytes, lifetime_ms};
    pd_monitor_init(&self->monitor);
    pd_assert(pthread_create(&self->sweeper, NULL, sweep, self) == 0);
    return self;
}

static void stop(shelf *self)
{
    PD_LOCK(&self->monitor);
    self->stopping = true;
    pd_monitor_notify(&self->monitor);
}

void shelf_free(shelf *self)
{
    stop(self);
    pthread_join(self->sweeper, NULL);
    pd_map_done(&self->things, thing_free);
    pd_monitor_done(&self->monitor);
    free(self);
}

enum { STILL_CLAIMED = 2 };

static int try_to_take(shelf *self, const char *key, int *fd, pd_error *err)
{
    PD_LOCK(&self->monitor);
    thing *found = pd_map_get(&self->things, key);
    if (!found) {
        found = pd_new(thing);
        *found = (thing){pd_strdup(key), .fd = -1};
        pd_map_put(&self->things, key, found);
        return 0;
    }
    if (!found->ready) {
        pd_monitor_wait_until(&self->monitor, pd_monotonic_ms() + CHECK_INTERVAL_MS);
        return STILL_CLAIMED;
    }
    touch(self, found);
    if (found->fd >= 0 && (*fd = fcntl(found->fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return pd_fail_errno(err, errno, "cannot copy a descriptor");
    return 1;
}

int shelf_take(shelf *self, const char *key, const image_request *request, int *fd, pd_error *err)
{
    *fd = -1;
    int result;
    while ((result = try_to_take(self, key, fd, err)) == STILL_CLAIMED)
        if (request->still_wanted && !request->still_wanted(request->user))
            return pd_fail(err, PD_CANCELLED, "it is no longer wanted");
    return result;
}

void shelf_give_up(shelf *self, const char *key)
{
    PD_LOCK(&self->monitor);
    discard(self, pd_map_get(&self->things, key));
    pd_monitor_notify(&self->monitor);
}

void shelf_put(shelf *self, const char *key, int fd, uint64_t size)
{
    int copy = -1;
    if (size > self->max_bytes || (fd >= 0 && (copy = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0)) {
        shelf_give_up(self, key);
        return;
    }
    PD_LOCK(&self->monitor);
    thing *made = pd_map_get(&self->things, key);
    *made = (thing){made->key, true, copy, size};
    self->bytes += size;
    touch(self, made);
    tidy(self);
    pd_monitor_notify(&self->monitor);
}
