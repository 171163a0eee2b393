/* The floor: the same work in the bare VMM. The program paddock-floor does it, on request, beside a
 * host of the local fleet. */
#pragma once

#include "cli/bench/partner.h"
#include "cli/fleet/member.h"
#include "paddock/v1/sandboxes.pb-c.h"

/* A zeroed one may be passed to floor_close. */
typedef struct floor_meter {
    partner program;
    pd_arena *arena;
    const char *vmm_version;
} floor_meter;

/* Gets ready to restore the snapshot from which `sandbox` came. */
int floor_open(floor_meter *meter, const fleet *f, const Paddock__V1__Sandbox *sandbox,
               pd_error *err);
void floor_close(floor_meter *meter);

static inline bool floor_is_open(const floor_meter *meter)
{
    return meter->program.pid != 0;
}

typedef struct floor_vms {
    size_t count;
    size_t at_once;
    const char *const *command; /* for each to run as a part of its start, or NULL */
    int64_t microseconds;       /* it took until all had started */
    pid_t *pids;
} floor_vms;

/* They run until floor_end. */
int floor_start(floor_meter *meter, floor_vms *vms, pd_error *err);
int floor_end(floor_meter *meter, pd_error *err);
/* Both, one after the other. */
int floor_time_start(floor_meter *meter, floor_vms vms, int64_t *microseconds, pd_error *err);

/* These are for the first of the VMs. `output` may be NULL. */
int floor_run(floor_meter *meter, const char *const *argv, int64_t *microseconds,
              const char **output, pd_error *err);
int floor_transfer(floor_meter *meter, bool inwards, const char *path, uint64_t bytes,
                   int64_t *microseconds, pd_error *err);
int floor_save(floor_meter *meter, int64_t *microseconds, pd_error *err);
