/* The templates on this host's disk: `<dir>/<name>/template.json` and `disk.raw`. They are read
 * afresh each time, so one can be added or replaced while the worker runs. */
#pragma once

#include "paddock/internal/v1/worker.pb-c.h"
#include "services/host-worker/worker/records.h"

/* A zeroed one may be passed to template_done. */
typedef struct disk_template {
    const char *dir; /* borrowed */
    const char *name;
    Paddock__Internal__V1__TemplateRecord *record; /* NULL unless it is open */
    int disk_fd;
    uint32_t min_disk_mib;
    pd_arena arena;
} disk_template;

/* Fails with reason TEMPLATE_NOT_FOUND if there is none of that name. */
int template_open(const char *dir, const char *name, disk_template *opened, pd_error *err);
void template_done(disk_template *opened);
#define autotemplate pd_cleanup(template_done)

/* False once it has been replaced or removed. */
bool template_is_current(const disk_template *opened);

static inline bool template_has_commands(const Paddock__Internal__V1__TemplateRecord *record)
{
    return record->n_start_argv > 0 || record->n_ready_argv > 0;
}

/* Lists in `heartbeat` those that open. */
void templates_describe(const char *dir, Paddock__Internal__V1__Heartbeat *heartbeat,
                        pd_arena *arena);
