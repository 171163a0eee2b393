/* The bare VMs that run at one time. */
#pragma once

#include "services/host-worker/floor/bare.h"

typedef struct herd herd;

typedef struct herd_plan {
    size_t count;
    size_t at_once;
    const char *const *command; /* for each VM to run as a part of its start, or NULL */
} herd_plan;

/* `*elapsed_us` runs from the first spawn to the end of the last start. */
herd *herd_start(const bare_job *job, const herd_plan *plan, int64_t *elapsed_us, pd_error *err);
void herd_free(herd *self);
PD_DEFINE_CLEANUP(herd, herd_free)

/* NULL past the last. */
bare_vm *herd_member(const herd *self, size_t index);

/* Fails unless the command succeeds. */
int run_in_bare(bare_vm *vm, const char *const *argv, command_result *result, pd_error *err);
