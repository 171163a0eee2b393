#include "services/api-gateway/dispatch/cache.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/map.h"
#include "common/message/message.h"
#include "services/api-gateway/dispatch/standby.h"

enum {
    /* Between renewals, however short the lifetime; and after one that has failed. */
    MIN_RENEWAL_MS = 2500,
    RETRY_MS = 1000,
    /* An answer that nobody tried to renew until this long after its end gets no grace. */
    MAX_LAPSE_MS = 4000,
    MAX_RENEWALS_PER_TEND = 256,
};

struct cache {
    struct cache_source source;
    pd_map answers;
    pd_list by_age;
    pd_map lookups;
    struct standby *standby; /* may be NULL */
};

struct answer {
    pd_list link;
    pd_arena arena;
    const char *key;
    const ProtobufCMessage *request;
    const void *response;
    int64_t asked_ms;
    int64_t renew_ms;
    int64_t expire_ms;
    int64_t grace_end_ms;
    int64_t wanted_until_ms; /* a grace after its last use */
    bool in_outage;          /* renewals have failed ever since its time */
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
    if (source->standby)
        cache->standby = standby_new(source->standby, source);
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
    standby_free(cache->standby);
    free(cache);
}

static void drop_answer(struct cache *cache, const char *key)
{
    struct answer *answer = pd_map_remove(&cache->answers, key);
    if (answer)
        answer_free(answer);
}

void cache_drop(struct cache *cache, const char *key)
{
    drop_answer(cache, key);
    standby_drop(cache->standby, key);
}

void cache_doubt(struct cache *cache, const char *key, int64_t now_ms)
{
    struct answer *answer = pd_map_get(&cache->answers, key);
    if (!answer)
        return;
    answer->expire_ms = PD_MIN(answer->expire_ms, now_ms);
    answer->renew_ms = PD_MIN(answer->renew_ms, now_ms);
}

static int64_t grace_ms(const struct cache_source *source, const void *response)
{
    return source->max_grace_ms ? PD_MIN(source->grace_ms, source->max_grace_ms(response))
                                : source->grace_ms;
}

static int64_t wanted_until_ms(const struct cache *cache, const struct lookup *lookup)
{
    if (!pd_list_empty(&lookup->waiters) || !pd_list_empty(&lookup->latecomers))
        return lookup->start_ms + cache->source.grace_ms;
    const struct answer *earlier = pd_map_get(&cache->answers, lookup->key);
    return earlier ? earlier->wanted_until_ms : 0;
}

/* Puts `response` in the place of any earlier answer, and returns its lifetime. */
static int64_t keep(struct cache *cache, const struct lookup *lookup, const void *response,
                    int64_t asked_ms)
{
    int64_t lifetime_ms = cache->source.lifetime_ms(response);
    struct answer kept = {.asked_ms = asked_ms,
                          .renew_ms = asked_ms + lifetime_ms / 2,
                          .expire_ms = asked_ms + lifetime_ms,
                          .grace_end_ms = asked_ms + grace_ms(&cache->source, response),
                          .wanted_until_ms = wanted_until_ms(cache, lookup)};
    cache_drop(cache, lookup->key);
    if (lifetime_ms == 0 && (!cache->source.grace_ms || kept.grace_end_ms < asked_ms))
        return 0;
    if (cache->answers.count >= cache->source.capacity)
        drop_answer(cache, PD_CONTAINER(cache->by_age.next, struct answer, link)->key);
    struct answer *answer = pd_new(struct answer);
    *answer = kept;
    answer->key = pd_arena_strdup(&answer->arena, lookup->key);
    answer->request = pd_message_copy(&answer->arena, lookup->request);
    answer->response = pd_message_copy(&answer->arena, response);
    pd_list_append(&cache->by_age, &answer->link);
    pd_map_put(&cache->answers, answer->key, answer);
    return lifetime_ms;
}

static bool is_in_grace(const struct answer *answer, int64_t now_ms)
{
    return answer->in_outage && now_ms < answer->grace_end_ms;
}

/* From then on it is an answer like any other, so the first renewal that gets through ends it. */
static const void *adopt_from_standby(struct cache *cache, struct lookup *lookup)
{
    int64_t asked_ms;
    const void *response =
        cache->standby ? standby_get(cache->standby, lookup->key, &asked_ms, &lookup->arena) : NULL;
    if (!response || asked_ms + grace_ms(&cache->source, response) <= lookup->start_ms)
        return NULL;
    keep(cache, lookup, response, asked_ms);
    struct answer *answer = pd_map_get(&cache->answers, lookup->key);
    answer->in_outage = true;
    answer->renew_ms = lookup->start_ms + RETRY_MS;
    answer->wanted_until_ms = lookup->start_ms + cache->source.grace_ms;
    return response;
}

/* For a lookup that did not get through. Returns a copy of an earlier answer, if one serves. */
static const void *fall_back(struct cache *cache, struct lookup *lookup)
{
    struct answer *answer = pd_map_get(&cache->answers, lookup->key);
    if (answer) {
        answer->renew_ms = lookup->start_ms + RETRY_MS;
        answer->in_outage |= lookup->start_ms <= answer->expire_ms + MAX_LAPSE_MS;
    }
    return answer && is_in_grace(answer, lookup->start_ms)
               ? pd_message_copy(&lookup->arena, answer->response)
               : adopt_from_standby(cache, lookup);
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
    const void *told = response;
    bool is_absent = !response && err->code == cache->source.absent;
    if (response || is_absent)
        standby_note_contact(cache->standby, lookup->start_ms);
    if (is_absent) {
        cache_drop(cache, lookup->key);
    } else if (!response) {
        told = fall_back(cache, lookup);
    } else if (keep(cache, lookup, response, lookup->start_ms) == 0 &&
               !pd_list_empty(&lookup->latecomers)) {
        struct lookup *next = start_lookup(cache, lookup->key, lookup->request, pd_monotonic_ms());
        pd_list_move(&lookup->latecomers, &next->waiters);
    }
    pd_list_move(&lookup->latecomers, &lookup->waiters);
    for (pd_list *node; (node = pd_list_shift(&lookup->waiters));) {
        struct cache_waiter *waiter = PD_CONTAINER(node, struct cache_waiter, link);
        waiter->done(waiter->user, told, told ? NULL : err);
    }
    if (response && cache->source.heard)
        cache->source.heard(cache->source.user, lookup->key, response);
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

/* Returns whether that has begun a lookup. */
static bool renew_if_due(struct cache *cache, struct answer *answer, int64_t now_ms)
{
    if (now_ms < answer->renew_ms ||
        cache_fetch(cache, answer->key, answer->request, now_ms, NULL, NULL) < 0)
        return false;
    answer->renew_ms = INT64_MAX;
    return true;
}

const void *cache_get(struct cache *cache, const char *key, int64_t now_ms)
{
    struct answer *answer = pd_map_get(&cache->answers, key);
    if (!answer || (now_ms >= answer->expire_ms && !is_in_grace(answer, now_ms)))
        return NULL;
    answer->wanted_until_ms = now_ms + cache->source.grace_ms;
    renew_if_due(cache, answer, now_ms);
    return answer->response;
}

/* Each one that is renewed goes to the back, so that all get their turn while renewals fail. */
void cache_tend(struct cache *cache, int64_t now_ms)
{
    if (cache->standby)
        standby_tend(cache->standby, now_ms);
    size_t renewals = 0;
    PD_LIST_EACH (node, &cache->by_age) {
        struct answer *answer = PD_CONTAINER(node, struct answer, link);
        if (now_ms >= answer->wanted_until_ms || now_ms < answer->asked_ms + MIN_RENEWAL_MS ||
            !renew_if_due(cache, answer, now_ms))
            continue;
        pd_list_remove(node);
        pd_list_append(&cache->by_age, node);
        if (++renewals == MAX_RENEWALS_PER_TEND)
            return;
    }
}
