#include "services/api-gateway/dispatch/cache.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/map.h"
#include "common/message/message.h"

struct cache {
    struct cache_source source;
    pd_map answers;
    pd_list by_age;
    pd_map lookups;
};

struct answer {
    pd_list link;
    pd_arena arena;
    const char *key;
    const void *response;
    int64_t renew_ms;
    int64_t expire_ms;
};

struct lookup {
    struct cache *cache;
    pd_arena arena;
    const char *key;
    const ProtobufCMessage *request;
    int64_t start_ms;
    pd_unary *call;
    pd_list waiters;
    pd_list latecomers; /* waiters that came when it was under way */
};

struct cache *cache_new(const struct cache_source *source)
{
    struct cache *cache = pd_new(struct cache);
    cache->source = *source;
    pd_list_init(&cache->by_age);
    return cache;
}

static void answer_free(void *value)
{
    struct answer *answer = value;
    pd_list_remove(&answer->link);
    pd_arena_done(&answer->arena);
    free(answer);
}

static void lookup_free(void *value)
{
    struct lookup *lookup = value;
    pd_assert(pd_list_empty(&lookup->waiters) && pd_list_empty(&lookup->latecomers));
    pd_unary_cancel(lookup->call);
    pd_arena_done(&lookup->arena);
    free(lookup);
}

void cache_free(struct cache *cache)
{
    pd_map_done(&cache->lookups, lookup_free);
    pd_map_done(&cache->answers, answer_free);
    free(cache);
}

void cache_drop(struct cache *cache, const char *key)
{
    struct answer *answer = pd_map_remove(&cache->answers, key);
    if (answer)
        answer_free(answer);
}

static void keep(struct cache *cache, const struct lookup *lookup, const void *response,
                 int64_t lifetime_ms)
{
    if (cache->answers.count >= cache->source.capacity)
        cache_drop(cache, PD_CONTAINER(cache->by_age.next, struct answer, link)->key);
    struct answer *answer = pd_new(struct answer);
    answer->key = pd_arena_strdup(&answer->arena, lookup->key);
    answer->response = pd_message_copy(&answer->arena, response);
    answer->renew_ms = lookup->start_ms + lifetime_ms / 2;
    answer->expire_ms = lookup->start_ms + lifetime_ms;
    pd_list_append(&cache->by_age, &answer->link);
    pd_map_put(&cache->answers, answer->key, answer);
}

static void move_waiters(pd_list *from, pd_list *to)
{
    for (pd_list *node; (node = pd_list_shift(from));)
        pd_list_append(to, node);
}

static pd_unary_callback on_answer;

static struct lookup *start_lookup(struct cache *cache, const char *key,
                                   const ProtobufCMessage *request, int64_t now_ms)
{
    const struct cache_source *source = &cache->source;
    struct lookup *lookup = pd_new(struct lookup);
    *lookup = (struct lookup){.cache = cache, .start_ms = now_ms};
    lookup->key = pd_arena_strdup(&lookup->arena, key);
    lookup->request = pd_message_copy(&lookup->arena, request);
    pd_list_init(&lookup->waiters);
    pd_list_init(&lookup->latecomers);
    lookup->call = pd_unary_start(source->open(source->user, source->method), request,
                                  source->method->response, source->timeout_ms, on_answer, lookup);
    pd_map_put(&cache->lookups, key, lookup);
    return lookup;
}

static void on_answer(void *user, const void *response, const pd_error *err)
{
    struct lookup *lookup = user;
    struct cache *cache = lookup->cache;
    lookup->call = NULL;
    pd_map_remove(&cache->lookups, lookup->key);
    if (response || err->code == cache->source.absent)
        cache_drop(cache, lookup->key);
    int64_t lifetime_ms = response ? cache->source.lifetime_ms(response) : 0;
    if (lifetime_ms > 0) {
        keep(cache, lookup, response, lifetime_ms);
    } else if (response && !pd_list_empty(&lookup->latecomers)) {
        struct lookup *next = start_lookup(cache, lookup->key, lookup->request, pd_monotonic_ms());
        move_waiters(&lookup->latecomers, &next->waiters);
    }
    move_waiters(&lookup->latecomers, &lookup->waiters);
    for (pd_list *node; (node = pd_list_shift(&lookup->waiters));) {
        struct cache_waiter *waiter = PD_CONTAINER(node, struct cache_waiter, link);
        waiter->done(waiter->user, response, err);
    }
    lookup_free(lookup);
}

int cache_fetch(struct cache *cache, const char *key, const ProtobufCMessage *request,
                int64_t now_ms, struct cache_waiter *waiter, pd_error *err)
{
    struct lookup *lookup = pd_map_get(&cache->lookups, key);
    if (!lookup && cache->lookups.count >= cache->source.capacity)
        return pd_fail(err, PD_UNAVAILABLE, "too many calls wait for the scheduler; try again");
    pd_list *queue =
        lookup ? &lookup->latecomers : &start_lookup(cache, key, request, now_ms)->waiters;
    if (waiter)
        pd_list_append(queue, &waiter->link);
    return 0;
}

const void *cache_get(struct cache *cache, const char *key, const ProtobufCMessage *request,
                      int64_t now_ms)
{
    struct answer *answer = pd_map_get(&cache->answers, key);
    if (!answer || now_ms >= answer->expire_ms)
        return NULL;
    if (now_ms >= answer->renew_ms) {
        answer->renew_ms = answer->expire_ms;
        cache_fetch(cache, key, request, now_ms, NULL, NULL);
    }
    return answer->response;
}
