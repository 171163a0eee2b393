#include "services/tool-gateway/shelf.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/list.h"
#include "common/base/lock.h"
#include "common/base/map.h"

struct shelf {
    size_t capacity;
    void (*free_thing)(void *thing);
    pd_monitor monitor;
    pd_map items;
    pd_list unused; /* the longest so first */
};

struct item {
    shelved public;
    shelf *owner;
    char *name; /* NULL once it has been discarded */
    size_t users;
    pd_list link;
    int64_t unused_since_ms;
    bool is_made;
    pd_error failure;
};

shelf *shelf_new(size_t capacity, void (*free_thing)(void *thing))
{
    shelf *self = pd_new(shelf);
    *self = (shelf){capacity, free_thing};
    pd_monitor_init(&self->monitor);
    pd_list_init(&self->unused);
    return self;
}

void shelf_free(shelf *self)
{
    shelf_sweep(self, INT64_MAX);
    pd_assert(self->items.count == 0);
    pd_monitor_done(&self->monitor);
    free(self);
}

static void unlist(struct item *item)
{
    if (item->name)
        pd_map_remove(&item->owner->items, item->name);
    free(pd_take(item->name));
}

static void destroy(struct item *item)
{
    if (item->public.thing)
        item->owner->free_thing(item->public.thing);
    free(item);
}

/* Waits for one that another thread is making. */
static struct item *find_or_add(shelf *self, const char *name)
{
    PD_LOCK(&self->monitor);
    struct item *item = pd_map_get(&self->items, name);
    if (!item) {
        item = pd_new(struct item);
        *item = (struct item){.owner = self, .name = pd_strdup(name), .users = 1};
        pd_list_init(&item->link);
        pd_map_put(&self->items, name, item);
        return item;
    }
    item->users++;
    pd_list_remove(&item->link);
    while (!item->is_made)
        pd_monitor_wait(&self->monitor);
    return item;
}

static void publish(struct item *item, void *thing)
{
    PD_LOCK(&item->owner->monitor);
    item->public.thing = thing;
    item->is_made = true;
    if (!thing)
        unlist(item);
    pd_monitor_notify(&item->owner->monitor);
}

shelved *shelf_take(shelf *self, const char *name, shelf_maker *make, void *user, pd_error *err)
{
    struct item *item = find_or_add(self, name);
    if (!item->is_made)
        publish(item, make(user, &item->failure));
    if (item->public.thing)
        return &item->public;
    (void)pd_fail_with(err, &item->failure);
    shelf_give_back(&item->public);
    return NULL;
}

/* Returns whether it is now nobody's. */
static bool let_go(struct item *item)
{
    PD_LOCK(&item->owner->monitor);
    if (--item->users > 0 || !item->name)
        return item->users == 0;
    item->unused_since_ms = pd_monotonic_ms();
    pd_list_append(&item->owner->unused, &item->link);
    return false;
}

void shelf_give_back(shelved *taken)
{
    struct item *item = PD_CONTAINER(taken, struct item, public);
    shelf *self = item->owner;
    if (let_go(item))
        destroy(item);
    shelf_sweep(self, INT64_MIN);
}

void shelf_discard(shelved *taken)
{
    struct item *item = PD_CONTAINER(taken, struct item, public);
    PD_LOCK(&item->owner->monitor);
    unlist(item);
}

static struct item *next_to_go(shelf *self, int64_t time_ms)
{
    PD_LOCK(&self->monitor);
    if (pd_list_empty(&self->unused))
        return NULL;
    struct item *item = PD_CONTAINER(self->unused.next, struct item, link);
    if (item->unused_since_ms > time_ms && self->items.count <= self->capacity)
        return NULL;
    pd_list_remove(&item->link);
    unlist(item);
    return item;
}

void shelf_sweep(shelf *self, int64_t time_ms)
{
    for (struct item *item; (item = next_to_go(self, time_ms));)
        destroy(item);
}
