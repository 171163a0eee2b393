/* One replica's turn at an operation. Only this folder uses it. */
#pragma once

#include "services/scheduler/fleet/workers.h"
#include "services/scheduler/operations/record.h"
#include "services/scheduler/scheduler.h"

struct run {
    struct scheduler *scheduler;
    pd_arena *arena;
    struct sandbox sandbox; /* as of the last commit */
    const char *claim;
    bool lost;               /* the claim has gone, with the operation or to another */
    operation_record *ended; /* if this run ended it */
    int64_t heartbeat_time;  /* of the sandbox's host, as of the last renewal */
};

/* Changes `sandbox`, and saves it. */
typedef int run_work(pd_db_transaction *transaction, struct run *run, struct sandbox *sandbox,
                     void *user, pd_error *err);

/* Runs `work` in a transaction on the locked record, unless the claim turns out to be lost. */
int run_commit(struct run *run, run_work *work, void *user, pd_error *err);

/* Renews the claim of the struct run. False once there is no point in waiting for the host. */
bool run_renew(void *user);

/* Whether it should take another step. */
bool run_goes_on(const struct run *run);

/* The steps. Each fails only if it cannot record what happened, and is then taken again. */
int run_save(struct run *run, pd_error *err);
int run_release(struct run *run, pd_error *err);
int run_place(struct run *run, pd_error *err);
int run_start(struct run *run, pd_error *err);
