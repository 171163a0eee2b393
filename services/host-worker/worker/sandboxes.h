/* The sandboxes on this host: which guest is whose, and in what state. Unless it says otherwise, a
 * call blocks, and is not for the loop's thread. */
#pragma once

#include "common/token/grant.h"
#include "paddock/internal/v1/worker.pb-c.h"
#include "services/host-worker/worker/admission.h"
#include "services/host-worker/worker/guest.h"

typedef struct sandboxes sandboxes;
typedef struct sandbox sandbox;

/* Adopts the sandboxes that an earlier worker left running, and destroys every other VM. */
sandboxes *sandboxes_open(const char *host_dir, runtime *rt, guest_group *guests,
                          const host_capacity *capacity, pd_error *err);
/* Their VMs run on. */
void sandboxes_free(sandboxes *table);

/* Makes room for a sandbox. If that sets `*claimed`, the caller starts a guest and must then call
 * sandboxes_finish_start. Otherwise this was a repeat, which has waited for the first call. */
int sandboxes_claim(sandboxes *table, const Paddock__Internal__V1__StartSandboxRequest *request,
                    uint32_t min_disk_mib, sandbox **claimed, bool *pooled, pd_error *err);

/* Takes `started`. If that is NULL, `err` says why. `err` itself may not be NULL. Fails also if the
 * sandbox was stopped meanwhile. */
int sandboxes_finish_start(sandboxes *table, sandbox *claimed, guest *started, bool pooled,
                           pd_error *err);

int sandboxes_stop(sandboxes *table, const char *sandbox_id, uint32_t generation, pd_error *err);

/* Marks the sandboxes whose guests have failed, and destroys their VMs. */
void sandboxes_reap(sandboxes *table);

/* From any thread. */
Paddock__Internal__V1__HostedSandbox **sandboxes_list(sandboxes *table, pd_arena *arena,
                                                      size_t *count);

/* On the loop: the guest that `grant` opens, valid until the loop next turns. */
guest *sandboxes_find(sandboxes *table, const pd_grant *grant, pd_error *err);
