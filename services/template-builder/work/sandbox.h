/* The hidden sandboxes that jobs work in. A thread keeps extending their timeouts, so those of a
 * replica that dies are soon deleted by the scheduler. */
#pragma once

#include "paddock/internal/v1/workshop.pb-c.h"
#include "services/template-builder/steps/guest.h"
#include "services/template-builder/work/build_log.h"

struct sandboxes *sandboxes_new(struct builder *builder);
void sandboxes_free(struct sandboxes *sandboxes);

struct sandbox_spec {
    const char *stock_template; /* or else */
    const char *snapshot_id;
    const Paddock__V1__Shape *shape;
    const Paddock__Internal__V1__TemplateRecord *defaults;
    const Paddock__V1__NetworkPolicy *policy; /* may be NULL */
    const char *runtime;                      /* NULL for any */
    build_log *log;                           /* with one, it waits for a host to have room */
};

typedef struct guest sandbox;

/* NULL on failure. */
sandbox *sandbox_open(struct job *job, const struct sandbox_spec *spec, pd_error *err);
void sandbox_close(sandbox *guest);
PD_DEFINE_CLEANUP(sandbox, sandbox_close)

/* The snapshot is held for the job, and its description is in the job's arena. NULL on failure. */
const Paddock__Internal__V1__BuildSnapshot *sandbox_save(sandbox *guest, bool disk_only,
                                                         pd_error *err);
