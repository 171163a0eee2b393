/* A base is the snapshot that new sandboxes are restored from: one for each template and shape,
 * made on first use, and again for another interception CA. Any thread but the loop's may call. */
#pragma once

#include "services/host-worker/worker/egress/authority.h"
#include "services/host-worker/worker/guest/guest.h"
#include "services/host-worker/worker/snapshots/templates.h"

typedef struct bases bases;
typedef struct base base;

typedef enum base_kind {
    BASE_BOOTED,
    BASE_STARTED, /* the template's start and ready commands have run in it */
} base_kind;

/* The kind that a sandbox with these defaults starts from. */
base_kind base_kind_for(const Paddock__Internal__V1__TemplateRecord *defaults);

/* Takes up those that an earlier worker made under the same runtime, and removes the rest. Beyond
 * `limit`, the one that has gone unused longest is removed. */
bases *bases_open(const char *host_dir, runtime *rt, guest_group *guests, authority *trust,
                  size_t limit, pd_error *err);
void bases_free(bases *owner);

/* Makes it if need be, which takes a boot; callers who want the same one share that. */
base *bases_acquire(bases *owner, const disk_template *source, const vm_shape *shape,
                    base_kind kind, pd_error *err);
/* NULL unless one of the kind BASE_STARTED has been made. */
base *bases_peek(bases *owner, const disk_template *source, const vm_shape *shape);
/* NULL if it is gone. */
base *bases_find(bases *owner, const char *id);
void base_release(base *held);
PD_DEFINE_CLEANUP(base, base_release)

const char *base_id(const base *held);

/* A new running VM. A snapshot that fails several times in a row is made again on its next use. */
guest *base_restore(base *held, pd_error *err);
