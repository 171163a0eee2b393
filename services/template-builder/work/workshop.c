#include "services/template-builder/work/workshop.h"

#include <string.h>

/* Saving a step that wrote many gigabytes takes this long at the most. */
#define JOB_CALL_TIMEOUT_MS 1800000
#define BRIEF_CALL_TIMEOUT_MS 10000

int workshop_call(struct job *job, const pd_method *method, const void *request, void *response,
                  pd_error *err)
{
    const pd_rpc_options options = {JOB_CALL_TIMEOUT_MS, .wait_for_ready = true,
                                    .still_wanted = job_is_wanted, .user = job};
    return pd_rpc_call(job->builder->scheduler, method, &options, request, &job->arena, response,
                       err);
}

static bool runs_on(void *builder)
{
    return !((const struct builder *)builder)->stopping;
}

int workshop_call_briefly(const struct builder *builder, const pd_method *method,
                          const void *request, pd_arena *arena, void *response, pd_error *err)
{
    const pd_rpc_options options = {BRIEF_CALL_TIMEOUT_MS, .wait_for_ready = true,
                                    .still_wanted = runs_on, .user = (void *)builder};
    return pd_rpc_call(builder->scheduler, method, &options, request, arena, response, err);
}

int workshop_describe(const struct builder *builder, const struct scope *scope, const char *name,
                      Workshop **workshop, pd_error *err)
{
    Paddock__Internal__V1__DescribeWorkshopRequest request =
        PADDOCK__INTERNAL__V1__DESCRIBE_WORKSHOP_REQUEST__INIT;
    request.tenant_id = (char *)scope->tenant_id;
    request.name = (char *)name;
    if (workshop_call_briefly(builder, &pd_method_describe_workshop, &request, scope->arena,
                              workshop, err) == 0)
        return 0;
    if (err->code == PD_DEADLINE_EXCEEDED)
        err->code = PD_UNAVAILABLE;
    return pd_wrap(err, "cannot ask the scheduler");
}

const Paddock__Internal__V1__TemplateRecord *workshop_stock(const Workshop *workshop,
                                                            const char *name)
{
    for (size_t i = 0; i < PD_MIN(workshop->n_stock_templates, workshop->n_stock_records); i++)
        if (strcmp(workshop->stock_templates[i], name) == 0)
            return workshop->stock_records[i];
    return NULL;
}

int workshop_release(void *builder, const char *tenant_id, char **ids, size_t count, pd_error *err)
{
    Paddock__Internal__V1__ReleaseBuildSnapshotsRequest request =
        PADDOCK__INTERNAL__V1__RELEASE_BUILD_SNAPSHOTS_REQUEST__INIT;
    request.tenant_id = (char *)tenant_id;
    request.snapshot_ids = ids;
    request.n_snapshot_ids = count;
    pd_autoarena pd_arena arena = {0};
    void *response;
    if (workshop_call_briefly(builder, &pd_method_release_build_snapshots, &request, &arena,
                              &response, err) == 0)
        return 0;
    /* A deleted tenant's snapshots have gone with it. */
    return err->code == PD_NOT_FOUND ? 0 : -1;
}

int workshop_hold(struct job *job, char *snapshot_id, uint32_t disk_mib, pd_error *err)
{
    if (leases_hold(&job->scope, job->id, snapshot_id, disk_mib, err) == 0)
        return 0;
    /* If this fails too, the janitor finds it. */
    pd_error ignored;
    workshop_release(job->builder, job->scope.tenant_id, &snapshot_id, 1, &ignored);
    return pd_fail(err, PD_UNAVAILABLE, "cannot record a snapshot: %s", err->message);
}

int workshop_reserve(struct job *job, uint32_t disk_mib, struct reservation *reservation,
                     pd_error *err)
{
    Paddock__Internal__V1__BeginDiskUploadRequest request =
        PADDOCK__INTERNAL__V1__BEGIN_DISK_UPLOAD_REQUEST__INIT;
    request.tenant_id = (char *)job->scope.tenant_id;
    request.disk_mib = disk_mib;
    Paddock__Internal__V1__BeginDiskUploadResponse *response;
    if (workshop_call(job, &pd_method_begin_disk_upload, &request, &response, err) < 0)
        return -1;
    *reservation = (struct reservation){response->snapshot_id, response->grant};
    return workshop_hold(job, response->snapshot_id, disk_mib, err);
}

int workshop_confirm(struct job *job, const struct reservation *reservation, uint64_t stored_bytes,
                     pd_error *err)
{
    Paddock__Internal__V1__FinishDiskUploadRequest request =
        PADDOCK__INTERNAL__V1__FINISH_DISK_UPLOAD_REQUEST__INIT;
    request.tenant_id = (char *)job->scope.tenant_id;
    request.snapshot_id = reservation->snapshot_id;
    request.stored_bytes = stored_bytes;
    void *response;
    return workshop_call(job, &pd_method_finish_disk_upload, &request, &response, err);
}
