/* What this folder's files share. */
#pragma once

#include "common/base/lock.h"
#include "services/host-worker/worker/sandboxes/activity.h"
#include "services/host-worker/worker/sandboxes/sandboxes.h"

#define STARTING PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_STARTING
#define RUNNING PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_RUNNING
#define FAILED PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_FAILED
#define STOPPING PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_DELETED

struct sandboxes {
    int dir;
    host_capacity capacity;
    handover *egress;
    reporter *reports;
    pd_monitor monitor;
    pd_map by_id;
    stop_log stops;
    host_load load;
};

struct sandbox {
    sandboxes *table;
    const char *id;
    sandbox_record *record;
    char head_id[PD_ID_SIZE]; /* the record points here */
    Paddock__V1__SandboxState state;
    /* One thread works on it outside the lock, and nobody else may control its VM or free it. */
    bool busy;
    guest *guest; /* while it runs */
    cached *origin, *head;
    activity activity;
    unsigned fragile_calls; /* those that could not go on elsewhere */
    pd_error failure;       /* once it has failed */
    bool lost;              /* its VM was gone when this worker started */
    pd_arena arena;
};

/* Under the lock: a sandbox that is starting and busy. */
sandbox *table_add(sandboxes *table, const char *id, const sandbox_record *record);

/* Under the lock: the sandbox once it is not busy, or NULL if there is none. */
sandbox *table_await(sandboxes *table, const char *id);

/* Ends a start, and takes `started`. If that is NULL, `err` says why. The sandbox then runs, or it
 * has failed, or with `forget` it is gone. */
int table_settle(sandbox *entry, guest *started, bool forget, pd_error *err);

/* Ends a busy sandbox whose guest has failed. */
void table_bury(sandbox *entry);

/* Not durably, because what would lose the record ends the VM too. */
int table_save(const sandbox *entry, pd_error *err);
