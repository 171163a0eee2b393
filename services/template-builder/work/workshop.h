/* Calls to the scheduler's WorkshopService. They block. */
#pragma once

#include "paddock/internal/v1/workshop.methods.h"
#include "services/template-builder/work/job.h"

typedef Paddock__Internal__V1__DescribeWorkshopResponse Workshop;

/* For a job: it waits for a scheduler that is away, and ends when the job is interrupted. The
 * response goes into the job's arena. */
int workshop_call(struct job *job, const pd_method *method, const void *request, void *response,
                  pd_error *err);

/* For those who cannot wait long. */
int workshop_call_briefly(const struct builder *builder, const pd_method *method,
                          const void *request, pd_arena *arena, void *response, pd_error *err);

/* `name` is for `is_snapshot`, and may be empty. */
int workshop_describe(const struct builder *builder, const struct scope *scope, const char *name,
                      Workshop **workshop, pd_error *err);

/* The record of a stock template, or NULL if `name` is none. */
const Paddock__Internal__V1__TemplateRecord *workshop_stock(const Workshop *workshop,
                                                            const char *name);

/* A snapshots_release, for a builder. */
int workshop_release(void *builder, const char *tenant_id, char **ids, size_t count, pd_error *err);

/* Holds a snapshot that the job has just made, or else releases it. */
int workshop_hold(struct job *job, char *snapshot_id, uint32_t disk_mib, pd_error *err);

/* A snapshot that the builder writes to the store itself. It is held from the beginning. */
struct reservation {
    char *snapshot_id;
    char *grant;
};

int workshop_reserve(struct job *job, uint32_t disk_mib, struct reservation *reservation,
                     pd_error *err);
int workshop_confirm(struct job *job, const struct reservation *reservation, uint64_t stored_bytes,
                     pd_error *err);
