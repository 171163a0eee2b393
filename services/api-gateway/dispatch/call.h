/* Private to the dispatcher: its state, and one call on its way through it. */
#pragma once

#include "common/audit/event.h"
#include "common/base/random.h"
#include "common/rpc/open_call.h"
#include "common/spool/spool.h"
#include "common/stream/pump.h"
#include "services/api-gateway/dispatch/backends.h"
#include "services/api-gateway/dispatch/cache.h"
#include "services/api-gateway/dispatch/dispatcher.h"
#include "services/api-gateway/dispatch/limiter.h"
#include "services/api-gateway/dispatch/policy.h"
#include "services/api-gateway/dispatch/reattach.h"
#include "services/api-gateway/dispatch/replay.h"
#include "services/api-gateway/dispatch/tally.h"

struct dispatcher {
    pd_loop *loop;
    struct backends backends;
    struct cache *keys;      /* key_record by the key's hash */
    struct cache *volumes;   /* the keys that volumes' tokens stand for, by the token's hash */
    struct cache *uploads;   /* the same for upload tokens; it keeps nothing, as they expire */
    struct cache *sandboxes; /* sandbox_record by id */
    struct cache *wakings;   /* keeps nothing: it only lets calls share a WakeSandbox */
    struct cache *rates;     /* tenants' quotas on calls, by id */
    struct limiter tenants;
    struct limiter failures; /* of authentication, by address */
    struct limiter visitors; /* of ports' URLs, by sandbox */
    struct port_domain port_domain;
    pd_spool *spool; /* of audit records */
    struct tallies *tallies;
    pd_list calls;
    size_t max_buffered; /* for each tenant */
    pd_timer *weighing;
    bool weighing_due;
    pd_timer *vigil;
    int64_t call_review_ms;
    bool stopped;
};

struct call {
    pd_list link;
    struct dispatcher *dispatcher;
    const pd_method *method;
    pd_open_call served;
    pd_arena arena;
    const char *peer;
    int64_t deadline_ms; /* 0 if there is none */
    pd_timer *timer;

    /* The call holds `incoming` while it is being admitted. While there is a `pump`, that holds
     * both streams. */
    pd_stream *incoming;
    pd_stream *outgoing;
    pd_pumping *pump;
    struct cache_waiter waiter;
    bool awaits_request;

    uint32_t generation; /* of the sandbox, once the call has gone to its host */
    struct replay replay;
    struct reattachment reattachment;
    unsigned detours; /* how often it has had to look for its sandbox again */
    pd_timer *detour_timer;

    const char *token; /* an access token that is still to be checked */
    const key_record *key;
    const char *account; /* what it counts against, once it has been admitted */
    const char *sandbox_id;
    const char *subject; /* what else it acts on, for its line in the log */
    size_t request_count;
    size_t response_count;
    size_t largest_response;

    bool audited;
    pd_audit_event *event;
    char deed_id[PD_ID_SIZE];    /* empty until it has been noted as begun */
    Paddock__V1__Chain *chain;   /* its sandbox's, if it shows no key */
    const char *other_tenant_id; /* whose log has it too */
    pd_audit_event *tallied;     /* if it carries stdin or a port's traffic */
    struct sender sender;
    pd_spool_waiter catching_up;
    pd_unary *snapshotting;
    bool has_snapshot;

    const struct visit *visit; /* if it only admits a visitor */
    struct admitted visitor;   /* has a name if it connects one */
};

/* call.c: a call's life. */

/* Takes `incoming`. */
struct call *call_new(struct dispatcher *dispatcher, const pd_method *method, const char *peer,
                      int64_t timeout_ms, pd_stream *incoming);
/* Ends the call at any stage, and frees it. */
void call_fail(struct call *call, const pd_error *status);
/* Frees a call whose streams are gone. */
void call_free(struct call *call, const pd_error *status);
/* Notes a failed authentication. Over the limit, it turns `err` into the refusal for that. */
void call_count_failure(struct call *call, pd_error *err);
/* Fails if the call's address is over that limit. */
int call_check_failures(const struct call *call, pd_error *err);

/* The steps of admission.c and routing.c share these. */

/* Admits the call within the limits of `account`. */
int call_count_against(struct call *call, const char *account, pd_error *err);
/* Until a call has proven who makes it, a refusal counts against its address. It is -1. */
int call_refuse(struct call *call, pd_error *err);
/* Has `done` run with the scheduler's answer. An address that keeps failing is refused instead. */
int call_look_up(struct call *call, struct cache *cache, const char *key,
                 const ProtobufCMessage *request, pd_unary_callback *done, pd_error *err);
/* Ends a call whose lookup did not get through. */
void call_fail_lookup(struct call *call, const pd_error *cause);

/* admission.c: from credentials to a backend. The call may be gone when these return. */

void admit_secret(struct call *call, const char *secret);
void admit_anonymous(struct call *call);
/* Ends a call that holds `incoming` when its client goes away. */
void admit_watch(struct call *call);

/* routing.c: from a sandbox's id to its host. */

int routing_start(struct call *call, pd_error *err);
/* Forgets the route, and soon looks for the sandbox again. False if that has gone on too long. */
bool routing_retry(struct call *call);
/* Has the sandbox's route at hand for a call that is about to come. */
void routing_prepare(struct dispatcher *dispatcher, const char *sandbox_id);

/* relay.c: the messages of an admitted call. */

void relay_to_service(struct call *call);
void relay_to_host(struct call *call, const Paddock__Internal__V1__Route *route);

/* auditing.c: a call's record. Each of these does nothing for a call that needs none. */

void auditing_read_request(struct call *call, const ProtobufCMessage *request);
void auditing_meet_sandbox(struct call *call, const sandbox_record *sandbox);
/* Before the call is relayed. Fails if there is no room for its record. */
int auditing_begin(struct call *call, pd_error *err);
/* Before each request or response passes, which it must not if this fails. */
int auditing_tally(struct call *call, const ProtobufCMessageDescriptor *type,
                   const pd_buffer *message, pd_error *err);
void auditing_read_response(struct call *call, const pd_buffer *message);
/* Only the first time counts. */
void auditing_end(struct call *call, const pd_error *status);
void auditing_note_exit(struct call *call, const Paddock__V1__ExitStatus *status);
/* The record so far, of a call that does need one. */
pd_audit_event *auditing_event(struct call *call);
/* A call on the audit log waits for this gateway's earlier records. If so, this relays it later. */
bool auditing_catches_up(struct call *call);

/* ports.c: visitors, and the calls that the gateway answers itself. */

/* The call may be gone when this returns. */
void ports_admit(struct call *call, const struct visit *visit);
int ports_check_visit(const struct call *call, const sandbox_record *sandbox, pd_error *err);
int ports_count_visitor(struct call *call, const sandbox_record *sandbox, pd_error *err);
/* No token is given or refused on a cached record, so a new one works at once on every gateway. */
bool ports_may_use_cached(const struct call *call, const sandbox_record *sandbox);
/* Whether ports_answer is for this call. On success that frees it. */
bool ports_answers(const struct call *call);
int ports_answer(struct call *call, const sandbox_record *sandbox, pd_error *err);

/* vigil.c: keys, routes and open calls, as time passes. `user` is the dispatcher. */

/* The callback of the dispatcher's `vigil`. */
void vigil_keep(void *user);
/* The `heard` of the sandboxes' cache. */
void vigil_hear(void *user, const char *sandbox_id, const void *record);

/* rates.c: tenants' quotas on calls. */

/* call_count_against, at the tenant's own rate if it has one. */
int rates_count_call(struct call *call, const char *tenant_id, pd_error *err);

/* buffering.c: the limit on what a tenant's calls hold. */

/* Has the calls weighed again and again, until none is open. */
void buffering_watch(struct dispatcher *dispatcher);
/* The callback of the dispatcher's `weighing`. */
void buffering_weigh(void *dispatcher);
