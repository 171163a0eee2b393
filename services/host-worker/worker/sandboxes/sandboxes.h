/* The sandboxes on this host: which guest is whose, and in what state. Unless it says otherwise, a
 * call blocks, and is not for the loop's thread. */
#pragma once

#include "common/token/grant.h"
#include "paddock/internal/v1/worker.pb-c.h"
#include "services/host-worker/worker/egress/handover.h"
#include "services/host-worker/worker/monitor/reporter.h"
#include "services/host-worker/worker/sandboxes/admission.h"
#include "services/host-worker/worker/snapshots/cache.h"

typedef struct sandboxes sandboxes;
typedef struct sandbox sandbox;
typedef Paddock__Internal__V1__SandboxRecord sandbox_record;

/* Each one that runs is added to `egress` and `reports`. */
sandboxes *sandboxes_open(const char *host_dir, const host_capacity *capacity, handover *egress,
                          reporter *reports, pd_error *err);
/* Their VMs run on. */
void sandboxes_free(sandboxes *table);

/* Takes up the sandboxes that an earlier worker left, and destroys every other VM. */
int sandboxes_adopt(sandboxes *table, runtime *rt, guest_group *guests, cache *copies,
                    pd_error *err);

/* Makes room for a sandbox. If that sets `*claimed`, the caller starts a guest and must then call
 * sandboxes_finish_start. Otherwise this was a repeat, which has waited for the first call. */
int sandboxes_claim(sandboxes *table, const Paddock__Internal__V1__StartSandboxRequest *request,
                    uint32_t min_disk_mib, sandbox **claimed, bool *pooled, pd_error *err);

typedef struct started_guest {
    guest *guest; /* NULL if the start failed */
    bool pooled;
    /* One of the two is set. */
    const char *base_id;
    cached *origin;
    const Paddock__Internal__V1__TemplateRecord *defaults;
    const Paddock__Internal__V1__Platform *platform;
} started_guest;

/* Takes the guest and the origin. Without a guest, `err`, which may not be NULL, says why. It fails
 * also if the sandbox was stopped meanwhile. */
int sandboxes_finish_start(sandbox *claimed, const started_guest *started, pd_error *err);

int sandboxes_stop(sandboxes *table, const char *sandbox_id, uint32_t generation, pd_error *err);

/* Marks the sandboxes whose guests have failed, and destroys their VMs. */
void sandboxes_reap(sandboxes *table);
/* Looks at what each has done since the last time. */
void sandboxes_sample(sandboxes *table);

/* Both from any thread. */
host_load sandboxes_load(sandboxes *table);
Paddock__Internal__V1__HostedSandbox **sandboxes_list(sandboxes *table, pd_arena *arena,
                                                      size_t *count);

/* On the loop, around a client's call. Entering gives the guest that `grant` opens, valid until the
 * loop next turns; a refusal has the reason STALE_ROUTE, unless the sandbox has failed. Leaving
 * fails, saying why, if the grant no longer opens it. */
guest *sandboxes_enter(sandboxes *table, const pd_grant *grant, pd_error *err);
int sandboxes_leave(sandboxes *table, const pd_grant *grant, pd_error *err);

/* Once for each call, by the time that it leaves: from here on, a move would not harm it. */
void sandboxes_secure_call(sandboxes *table, const pd_grant *grant);

/* A running sandbox, for the caller alone to control until it gives it back. Clients' calls go on,
 * and a stop waits. */
sandbox *sandboxes_borrow(sandboxes *table, const char *sandbox_id, uint32_t generation,
                          pd_error *err);
void sandbox_give_back(sandbox *borrowed);
PD_DEFINE_CLEANUP(sandbox, sandbox_give_back)

guest *sandbox_guest(const sandbox *borrowed);
const sandbox_record *sandbox_facts(const sandbox *borrowed);
/* While it is held, clients' calls are refused. The VM is the caller's to stop and continue. */
int sandbox_set_held(sandbox *borrowed, bool held, pd_error *err);
/* For a held one: waits until every call is secured or over, but no longer than `timeout_ms`. */
void sandbox_await_calls(sandbox *borrowed, int64_t timeout_ms);
/* Whether it has changed since its last snapshot. */
void sandbox_set_changed(sandbox *borrowed, bool changed);
/* Takes `head`. */
void sandbox_set_head(sandbox *borrowed, cached *head);
