#include "services/template-builder/work/sandbox.h"

#include <stdlib.h>

#include "common/base/lock.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/reason.h"
#include "common/message/time.h"
#include "common/service/peers.h"
#include "services/template-builder/work/workshop.h"

/* A sandbox outlives this many renewals that fail. */
#define TIMEOUT_IN_LEASES 6
#define CAPACITY_RETRY_MS 1000
/* The job's own deadline ends a command that is silent for too long. */
#define GUEST_PATIENCE_MS (INT64_C(25) * 3600 * 1000)

struct sandboxes {
    struct builder *builder;
    pd_monitor monitor;
    pd_map open; /* of struct hidden, by id */
    pd_ticker *keeper;
};

struct hidden {
    struct guest guest;
    struct job *job;
    char *id;
    pd_rpc_channel *host;
    char *grant; /* under the monitor */
};

static Google__Protobuf__Duration *timeout_of(const struct builder *builder, pd_arena *arena)
{
    return pd_duration_new(arena, TIMEOUT_IN_LEASES * builder->settings->lease_ms);
}

typedef Paddock__Internal__V1__RenewBuildSandboxRequest RenewRequest;

static RenewRequest *list_renewals(struct sandboxes *sandboxes, pd_arena *arena, size_t *count)
{
    PD_LOCK(&sandboxes->monitor);
    pd_autofree struct hidden **all = (struct hidden **)pd_map_values(&sandboxes->open);
    *count = sandboxes->open.count;
    RenewRequest *requests = pd_arena_array(arena, *count, sizeof *requests);
    for (size_t i = 0; i < *count; i++) {
        paddock__internal__v1__renew_build_sandbox_request__init(&requests[i]);
        requests[i].tenant_id = pd_arena_strdup(arena, all[i]->job->scope.tenant_id);
        requests[i].sandbox_id = pd_arena_strdup(arena, all[i]->id);
        requests[i].timeout = timeout_of(sandboxes->builder, arena);
    }
    return requests;
}

static void replace_grant(struct sandboxes *sandboxes, const char *id, const char *grant)
{
    PD_LOCK(&sandboxes->monitor);
    struct hidden *hidden = pd_map_get(&sandboxes->open, id);
    if (!hidden)
        return;
    free(hidden->grant);
    hidden->grant = pd_strdup(grant);
}

static int renew_all(void *user, pd_error *err)
{
    struct sandboxes *sandboxes = user;
    pd_autoarena pd_arena arena = {0};
    size_t count;
    const RenewRequest *requests = list_renewals(sandboxes, &arena, &count);
    for (size_t i = 0; i < count; i++) {
        Paddock__Internal__V1__RenewBuildSandboxResponse *response;
        if (workshop_call_briefly(sandboxes->builder, &pd_method_renew_build_sandbox, &requests[i],
                                  &arena, &response, err) < 0) {
            /* Of any other failure, the job learns by its own calls. */
            if (err->code == PD_DEADLINE_EXCEEDED)
                return -1;
        } else if (response->route) {
            replace_grant(sandboxes, requests[i].sandbox_id, response->route->grant);
        }
    }
    return 0;
}

struct sandboxes *sandboxes_new(struct builder *builder)
{
    struct sandboxes *sandboxes = pd_new(struct sandboxes);
    sandboxes->builder = builder;
    pd_monitor_init(&sandboxes->monitor);
    sandboxes->keeper =
        pd_ticker_start("renewal of sandboxes", builder->settings->lease_ms, renew_all, sandboxes);
    return sandboxes;
}

void sandboxes_free(struct sandboxes *sandboxes)
{
    pd_ticker_stop(sandboxes->keeper);
    pd_monitor_done(&sandboxes->monitor);
    free(sandboxes);
}

static pd_stream *open_call(struct guest *guest, const pd_method *method)
{
    struct hidden *hidden = PD_CONTAINER(guest, struct hidden, guest);
    PD_LOCK(&hidden->job->builder->sandboxes->monitor);
    const pd_header headers[] = {{PD_HEADER_GRANT, hidden->grant}, {0}};
    return pd_rpc_open(hidden->host, method, &(pd_rpc_options){.headers = headers});
}

static int create(struct job *job, const struct sandbox_spec *spec,
                  Paddock__Internal__V1__CreateBuildSandboxResponse **response, pd_error *err)
{
    Paddock__Internal__V1__CreateBuildSandboxRequest request =
        PADDOCK__INTERNAL__V1__CREATE_BUILD_SANDBOX_REQUEST__INIT;
    request.tenant_id = (char *)job->scope.tenant_id;
    if (spec->stock_template) {
        request.source_case =
            PADDOCK__INTERNAL__V1__CREATE_BUILD_SANDBOX_REQUEST__SOURCE_STOCK_TEMPLATE;
        request.stock_template = (char *)spec->stock_template;
    } else {
        request.source_case =
            PADDOCK__INTERNAL__V1__CREATE_BUILD_SANDBOX_REQUEST__SOURCE_SNAPSHOT_ID;
        request.snapshot_id = (char *)spec->snapshot_id;
    }
    request.shape = (Paddock__V1__Shape *)spec->shape;
    request.defaults = (Paddock__Internal__V1__TemplateRecord *)spec->defaults;
    request.policy = (Paddock__V1__NetworkPolicy *)spec->policy;
    request.runtime = spec->runtime ? (char *)spec->runtime : "";
    request.timeout = timeout_of(job->builder, &job->arena);
    for (bool has_said = false;; has_said = true) {
        if (workshop_call(job, &pd_method_create_build_sandbox, &request, response, err) == 0)
            return 0;
        if (!spec->log || !pd_error_is(err, PD_REASON_NO_CAPACITY))
            return -1;
        if (!has_said)
            build_log_note(spec->log, "Waiting for a host: %s", err->message);
        if (job_pause(job, CAPACITY_RETRY_MS, err) < 0)
            return -1;
    }
}

sandbox *sandbox_open(struct job *job, const struct sandbox_spec *spec, pd_error *err)
{
    Paddock__Internal__V1__CreateBuildSandboxResponse *response;
    if (create(job, spec, &response, err) < 0) {
        pd_error_prefix(err, "cannot start a sandbox");
        return NULL;
    }
    const Paddock__Internal__V1__Route *route = response->route;
    if (!route || !response->sandbox) {
        pd_error_set(err, PD_UNAVAILABLE, "", "the sandbox ended as soon as it had started");
        return NULL;
    }
    const pd_service *service = job->builder->service;
    pd_rpc_channel *host =
        pd_service_connect_worker(service, route->host_id, route->host_address, err);
    if (!host)
        return NULL;
    struct hidden *hidden = pd_new(struct hidden);
    *hidden = (struct hidden){
        .guest = {.options = {service->loop, GUEST_PATIENCE_MS, &job->interrupted},
                  .open = open_call},
        .job = job,
        .id = response->sandbox->id,
        .host = host,
        .grant = pd_strdup(route->grant),
    };
    PD_LOCK(&job->builder->sandboxes->monitor);
    pd_map_put(&job->builder->sandboxes->open, hidden->id, hidden);
    return &hidden->guest;
}

static void stop_renewing(const struct hidden *hidden)
{
    struct sandboxes *sandboxes = hidden->job->builder->sandboxes;
    PD_LOCK(&sandboxes->monitor);
    pd_map_remove(&sandboxes->open, hidden->id);
}

void sandbox_close(sandbox *guest)
{
    pd_autofree struct hidden *hidden = PD_CONTAINER(guest, struct hidden, guest);
    struct job *job = hidden->job;
    stop_renewing(hidden);
    Paddock__Internal__V1__DeleteBuildSandboxRequest request =
        PADDOCK__INTERNAL__V1__DELETE_BUILD_SANDBOX_REQUEST__INIT;
    request.tenant_id = (char *)job->scope.tenant_id;
    request.sandbox_id = hidden->id;
    void *response;
    pd_error err;
    if (workshop_call_briefly(job->builder, &pd_method_delete_build_sandbox, &request, &job->arena,
                              &response, &err) < 0 &&
        err.code != PD_NOT_FOUND)
        pd_log_warn("sandbox %s is left to time out: %s", hidden->id, err.message);
    pd_rpc_channel_free(hidden->host);
    free(hidden->grant);
}

const Paddock__Internal__V1__BuildSnapshot *sandbox_save(sandbox *guest, bool disk_only,
                                                         pd_error *err)
{
    const struct hidden *hidden = PD_CONTAINER(guest, struct hidden, guest);
    struct job *job = hidden->job;
    Paddock__Internal__V1__CreateBuildSnapshotRequest request =
        PADDOCK__INTERNAL__V1__CREATE_BUILD_SNAPSHOT_REQUEST__INIT;
    request.tenant_id = (char *)job->scope.tenant_id;
    request.sandbox_id = hidden->id;
    request.disk_only = disk_only;
    Paddock__Internal__V1__CreateBuildSnapshotResponse *response;
    if (workshop_call(job, &pd_method_create_build_snapshot, &request, &response, err) < 0) {
        pd_error_prefix(err, "cannot take a snapshot");
        return NULL;
    }
    const Paddock__Internal__V1__BuildSnapshot *snapshot = response->snapshot;
    if (!snapshot || !snapshot->shape) {
        pd_error_set(err, PD_INTERNAL, "", "the scheduler did not describe the snapshot");
        return NULL;
    }
    return workshop_hold(job, snapshot->id, snapshot->shape->disk_mib, err) < 0 ? NULL : snapshot;
}
