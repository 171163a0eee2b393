#include "services/api-gateway/dispatch/dispatcher.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "paddock/internal/v1/accounts.methods.h"
#include "paddock/internal/v1/builder.methods.h"
#include "paddock/internal/v1/directory.methods.h"
#include "paddock/internal/v1/issuer.methods.h"
#include "paddock/internal/v1/trail.methods.h"
#include "paddock/internal/v1/volume.methods.h"
#include "paddock/v1/ports.methods.h"
#include "services/api-gateway/dispatch/call.h"
#include "services/api-gateway/dispatch/standby.h"

/* Entries in each cache and limiter. */
enum { CAPACITY = 16384 };

enum { LOOKUP_TIMEOUT_MS = 10000, WAKE_TIMEOUT_MS = 600000, LAST_RECORDS_MS = 3000 };

static const pd_error shutting_down = {
    .code = PD_UNAVAILABLE,
    .message = "the gateway is shutting down; try again",
};

static pd_stream *ask_scheduler(void *user, const pd_method *method)
{
    struct dispatcher *dispatcher = user;
    return pd_rpc_open(dispatcher->backends.scheduler, method, NULL);
}

static pd_stream *ask_store(void *user, const pd_method *method)
{
    struct dispatcher *dispatcher = user;
    return pd_rpc_open(dispatcher->backends.store, method, NULL);
}

static pd_stream *ask_builder(void *user, const pd_method *method)
{
    struct dispatcher *dispatcher = user;
    return pd_rpc_open(dispatcher->backends.builder, method, NULL);
}

static int64_t key_lifetime_ms(const void *key)
{
    (void)key;
    return KEY_CACHE_MS;
}

static int64_t route_lifetime_ms(const void *sandbox)
{
    return policy_route_lifetime_ms(sandbox);
}

static int64_t no_lifetime(const void *response)
{
    (void)response;
    return 0;
}

static int64_t route_grace_ms(const void *sandbox)
{
    return policy_route_grace_ms(sandbox);
}

/* A key's lifetime is short, so its pages are large. A route costs the scheduler a signature. */
static const struct standby_source all_keys = {PADDOCK__INTERNAL__V1__ANSWER_KIND__ANSWER_KIND_KEY,
                                               "key", 4096};
static const struct standby_source all_routes = {
    PADDOCK__INTERNAL__V1__ANSWER_KIND__ANSWER_KIND_SANDBOX, "route", 200};

static void open_caches(struct dispatcher *dispatcher, int64_t grace_ms)
{
    dispatcher->keys = cache_new(&(struct cache_source){
        &pd_method_resolve_key, ask_scheduler, key_lifetime_ms, PD_UNAUTHENTICATED, CAPACITY,
        LOOKUP_TIMEOUT_MS, dispatcher, grace_ms, .standby = &all_keys});
    dispatcher->volumes = cache_new(
        &(struct cache_source){&pd_method_resolve_volume_token, ask_store, key_lifetime_ms,
                               PD_UNAUTHENTICATED, CAPACITY, LOOKUP_TIMEOUT_MS, dispatcher});
    dispatcher->uploads = cache_new(
        &(struct cache_source){&pd_method_resolve_upload_token, ask_builder, no_lifetime,
                               PD_UNAUTHENTICATED, CAPACITY, LOOKUP_TIMEOUT_MS, dispatcher});
    dispatcher->sandboxes = cache_new(&(struct cache_source){
        &pd_method_resolve_sandbox, ask_scheduler, route_lifetime_ms, PD_NOT_FOUND, CAPACITY,
        LOOKUP_TIMEOUT_MS, dispatcher, grace_ms, route_grace_ms, vigil_hear, &all_routes});
    dispatcher->wakings =
        cache_new(&(struct cache_source){&pd_method_wake_sandbox, ask_scheduler, no_lifetime,
                                         PD_NOT_FOUND, CAPACITY, WAKE_TIMEOUT_MS, dispatcher});
    dispatcher->rates =
        cache_new(&(struct cache_source){&pd_method_get_call_rate, ask_scheduler, key_lifetime_ms,
                                         PD_NOT_FOUND, CAPACITY, LOOKUP_TIMEOUT_MS, dispatcher});
    dispatcher->vigil = pd_timer_new(dispatcher->loop, vigil_keep, dispatcher);
    if (grace_ms > 0)
        pd_timer_start(dispatcher->vigil, CACHE_TEND_MS);
}

static int open_spool(struct dispatcher *dispatcher, const struct dispatcher_limits *limits,
                      pd_error *err)
{
    const char *path = limits->audit_folder;
    pd_autoclose int folder = path ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (path && folder < 0)
        return pd_fail_errno(err, errno, "audit.spool_dir: cannot open %s", path);
    const pd_spool_settings settings = {dispatcher->loop, dispatcher->backends.governor,
                                        &pd_method_report_audit, limits->audit_backlog_mib * PD_MIB,
                                        folder};
    dispatcher->spool = pd_spool_new(&settings, err);
    return dispatcher->spool ? 0 : pd_wrap(err, "audit.spool_dir %s", path);
}

struct dispatcher *dispatcher_new(const pd_service *service,
                                  const struct backend_addresses *addresses,
                                  const struct dispatcher_limits *limits, pd_error *err)
{
    pd_autofree struct dispatcher *dispatcher = pd_new(struct dispatcher);
    if (backends_init(&dispatcher->backends, service, addresses, err) < 0)
        return NULL;
    dispatcher->loop = service->loop;
    if (open_spool(dispatcher, limits, err) < 0) {
        backends_done(&dispatcher->backends);
        return NULL;
    }
    dispatcher->tallies = tallies_new(dispatcher->loop, dispatcher->spool);
    open_caches(dispatcher, limits->outage_grace_ms);
    dispatcher->max_buffered = limits->tenant_buffered_mib * PD_MIB;
    dispatcher->weighing = pd_timer_new(service->loop, buffering_weigh, dispatcher);
    limiter_init(&dispatcher->tenants, limits->tenant_calls_per_second, limits->tenant_open_calls,
                 CAPACITY);
    limiter_init(&dispatcher->failures, limits->failed_authentications_per_second, 0, CAPACITY);
    limiter_init(&dispatcher->visitors, MAX_VISITS_PER_SECOND, MAX_OPEN_VISITS, CAPACITY);
    pd_list_init(&dispatcher->calls);
    return pd_take(dispatcher);
}

void dispatcher_stop(struct dispatcher *dispatcher)
{
    dispatcher->stopped = true;
    PD_LIST_EACH (node, &dispatcher->calls)
        call_fail(PD_CONTAINER(node, struct call, link), &shutting_down);
    tallies_end(dispatcher->tallies);
}

static void set_flag(void *flag)
{
    *(bool *)flag = true;
}

void dispatcher_finish_audit(struct dispatcher *dispatcher)
{
    bool too_late = false;
    pd_timer *timer = pd_timer_new(dispatcher->loop, set_flag, &too_late);
    pd_timer_start(timer, LAST_RECORDS_MS);
    while (!too_late && pd_spool_flush(dispatcher->spool))
        pd_loop_turn(dispatcher->loop);
    pd_timer_free(timer);
}

void dispatcher_free(struct dispatcher *dispatcher)
{
    dispatcher_stop(dispatcher);
    tallies_free(dispatcher->tallies);
    pd_spool_free(dispatcher->spool);
    cache_free(dispatcher->keys);
    cache_free(dispatcher->volumes);
    cache_free(dispatcher->uploads);
    cache_free(dispatcher->sandboxes);
    cache_free(dispatcher->wakings);
    cache_free(dispatcher->rates);
    pd_timer_free(dispatcher->weighing);
    pd_timer_free(dispatcher->vigil);
    limiter_done(&dispatcher->tenants);
    limiter_done(&dispatcher->failures);
    limiter_done(&dispatcher->visitors);
    backends_done(&dispatcher->backends);
    free(dispatcher);
}

pd_readiness *dispatcher_readiness(const struct dispatcher *dispatcher)
{
    return dispatcher->backends.service->readiness;
}

void dispatcher_serve(struct dispatcher *dispatcher, const pd_method *method,
                      const struct credentials *credentials, int64_t timeout_ms, pd_stream *stream)
{
    PD_REQUEST_SCOPE(&credentials->request_id);
    if (dispatcher->stopped)
        pd_stream_close(stream, &shutting_down);
    else
        admit_secret(call_new(dispatcher, method, credentials->peer, timeout_ms, stream),
                     credentials->secret);
}

pd_stream *dispatcher_open(struct dispatcher *dispatcher, const pd_method *method,
                           const struct credentials *credentials, int64_t timeout_ms)
{
    pd_stream *caller, *callee;
    pd_stream_pair(dispatcher->loop, &caller, &callee);
    dispatcher_serve(dispatcher, method, credentials, timeout_ms, callee);
    return caller;
}

static pd_stream *open_anonymous(struct dispatcher *dispatcher, const pd_method *method,
                                 const char *peer)
{
    if (dispatcher->stopped)
        return pd_stream_failed(dispatcher->loop, &shutting_down);
    pd_stream *caller, *callee;
    pd_stream_pair(dispatcher->loop, &caller, &callee);
    admit_anonymous(call_new(dispatcher, method, peer, PD_RPC_DEFAULT_TIMEOUT_MS, callee));
    return caller;
}

pd_stream *dispatcher_find_signer(struct dispatcher *dispatcher, const char *peer)
{
    return open_anonymous(dispatcher, &pd_method_find_signer, peer);
}

pd_stream *dispatcher_find_issuer(struct dispatcher *dispatcher, const char *peer)
{
    return open_anonymous(dispatcher, &pd_method_find_issuer, peer);
}

pd_stream *dispatcher_sign_in_browser(struct dispatcher *dispatcher, const pd_method *method,
                                      const char *peer)
{
    return open_anonymous(dispatcher, method, peer);
}

pd_stream *dispatcher_probe_sandbox(struct dispatcher *dispatcher, const char *peer)
{
    return open_anonymous(dispatcher, &pd_method_resolve_sandbox, peer);
}

void dispatcher_set_port_domain(struct dispatcher *dispatcher, const struct port_domain *domain)
{
    dispatcher->port_domain = *domain;
}

const struct port_domain *dispatcher_port_domain(const struct dispatcher *dispatcher)
{
    return &dispatcher->port_domain;
}

pd_stream *dispatcher_admit_visitor(struct dispatcher *dispatcher, const struct visit *visit,
                                    const char *peer)
{
    if (dispatcher->stopped)
        return pd_stream_failed(dispatcher->loop, &shutting_down);
    pd_stream *caller, *callee;
    pd_stream_pair(dispatcher->loop, &caller, &callee);
    ports_admit(call_new(dispatcher, &pd_method_resolve_sandbox, peer, 0, callee), visit);
    return caller;
}

pd_stream *dispatcher_connect_visitor(struct dispatcher *dispatcher,
                                      const struct credentials *credentials,
                                      struct admitted visitor)
{
    if (dispatcher->stopped)
        return pd_stream_failed(dispatcher->loop, &shutting_down);
    pd_stream *caller, *callee;
    pd_stream_pair(dispatcher->loop, &caller, &callee);
    struct call *call = call_new(dispatcher, &pd_method_connect_port, credentials->peer, 0, callee);
    call->visitor = (struct admitted){visitor.name, pd_arena_strdup(&call->arena, visitor.request)};
    call->audited = true;
    admit_secret(call, credentials->secret);
    return caller;
}
