/* The answers of one unary method, by key. Callers that miss the same key share one lookup, and an
 * answer that is used late in its life is renewed in the background.
 *
 * With a grace, an answer that is in use is renewed again and again, and outlives its lifetime
 * while that fails. So what an outage prolongs was true when the outage began. */
#pragma once

#include "common/message/method.h"
#include "common/stream/unary.h"

struct standby_source;

struct cache_source {
    const pd_method *method;
    /* Starts a call of `method`. */
    pd_stream *(*open)(void *user, const pd_method *method);
    /* How long an answer may be used, counted from when it was asked for. 0: only by those who
     * asked no later, since it may change at any moment; the others get another lookup. */
    int64_t (*lifetime_ms)(const void *response);
    /* The error that says that the key is gone. After any other, an earlier answer stays. */
    pd_code absent;
    size_t capacity;
    int64_t timeout_ms;
    void *user;
    /* For how long an answer serves through an outage, and is renewed after its last use. */
    int64_t grace_ms;
    /* With a grace, or NULL: a limit of its own for an answer. Below 0: do not even renew it. */
    int64_t (*max_grace_ms)(const void *response);
    /* May be NULL. Told of each answer, after its waiters. */
    void (*heard)(void *user, const char *key, const void *response);
    /* With a grace, or NULL: where to find answers in an outage that it has none of its own for. */
    const struct standby_source *standby;
};

struct cache;

struct cache *cache_new(const struct cache_source *source);
/* No waiter may be left. */
void cache_free(struct cache *cache);

/* The answer for `key`, valid until the loop turns or the cache changes, or NULL. */
const void *cache_get(struct cache *cache, const char *key, int64_t now_ms);

/* To stop waiting, remove `link` from its list. */
struct cache_waiter {
    pd_list link;
    pd_unary_callback *done;
    void *user;
};

/* Looks `key` up, unless that is under way. `waiter` may be NULL; its `done` runs once, and never
 * from inside this call. Fails if `capacity` lookups are under way. */
int cache_fetch(struct cache *cache, const char *key, const ProtobufCMessage *request,
                int64_t now_ms, struct cache_waiter *waiter, pd_error *err);

void cache_drop(struct cache *cache, const char *key);
/* Ends an answer's lifetime, but not its grace. */
void cache_doubt(struct cache *cache, const char *key, int64_t now_ms);

/* With a grace, call it this often. It renews the answers that are in use. */
#define CACHE_TEND_MS 250
void cache_tend(struct cache *cache, int64_t now_ms);
