/* Private to the dispatcher: its state, and one call on its way through it. */
#pragma once

#include "common/stream/pump.h"
#include "services/api-gateway/dispatch/backends.h"
#include "services/api-gateway/dispatch/cache.h"
#include "services/api-gateway/dispatch/dispatcher.h"
#include "services/api-gateway/dispatch/limiter.h"
#include "services/api-gateway/dispatch/policy.h"

struct dispatcher {
    pd_loop *loop;
    struct backends backends;
    struct cache *keys;      /* key_record by the key's hash */
    struct cache *sandboxes; /* sandbox_record by id */
    struct limiter tenants;
    struct limiter failures; /* of authentication, by address */
    pd_list calls;
    bool stopped;
};

struct call {
    pd_list link;
    struct dispatcher *dispatcher;
    const pd_method *method;
    pd_arena arena;
    const char *peer;
    int64_t deadline_ms; /* 0 if there is none */
    pd_timer *timer;

    /* The call holds `incoming` while it is being admitted, and then hands it to `pump`. */
    pd_stream *incoming;
    pd_pumping *pump;
    struct cache_waiter waiter;
    bool awaits_request;

    const char *token; /* an access token that is still to be checked */
    const key_record *key;
    const char *account; /* what it counts against, once it has been admitted */
    const char *sandbox_id;
    const char *subject; /* what else it acts on, for the audit log */
    size_t request_count;
    size_t response_count;
    bool audited;
};

/* call.c: a call's life. */

/* Takes `incoming`. */
struct call *call_new(struct dispatcher *dispatcher, const pd_method *method, const char *peer,
                      int64_t timeout_ms, pd_stream *incoming);
/* Ends the call at any stage, and frees it. */
void call_fail(struct call *call, const pd_error *status);
/* Frees a call whose streams are gone. */
void call_free(struct call *call, const pd_error *status);
/* Writes the call's audit record, if it needs one and has none. */
void call_audit(struct call *call, const pd_error *status);
/* Notes a failed authentication. Over the limit, it turns `err` into the refusal for that. */
void call_count_failure(struct call *call, pd_error *err);
/* Fails if the call's address is over that limit. */
int call_check_failures(const struct call *call, pd_error *err);

/* admission.c: from credentials to a backend. The call may be gone when these return. */

void admit_secret(struct call *call, const char *secret);
void admit_anonymous(struct call *call);
/* Has the sandbox's route at hand for a call that is about to come. */
void admit_prepare_route(struct dispatcher *dispatcher, const char *sandbox_id);

/* relay.c: the messages of an admitted call. */

void relay_to_scheduler(struct call *call);
void relay_to_host(struct call *call, const Paddock__Internal__V1__Route *route);
