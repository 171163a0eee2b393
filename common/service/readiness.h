/* Whether a service should be sent work: it has started, is not stopping, and reaches what it
 * cannot do without. */
#pragma once

#include "common/base/memory.h"

typedef struct pd_readiness pd_readiness;

pd_readiness *pd_readiness_new(void);
void pd_readiness_free(pd_readiness *readiness);
PD_DEFINE_CLEANUP(pd_readiness, pd_readiness_free)

typedef struct pd_dependency {
    const char *name; /* "postgres"; it must last */
    /* Runs every 2 seconds on a thread of its own, and may block. */
    int (*check)(void *user, pd_error *err);
    void *user;
    bool vital; /* otherwise its loss only shows in the metrics */
} pd_dependency;

/* Before the service waits. It is checked only for as long as that lasts. */
void pd_readiness_depend(pd_readiness *readiness, pd_dependency dependency);

/* From any thread. The error says why it is not ready, and holds nothing that is private. */
int pd_readiness_check(pd_readiness *readiness, pd_error *err);

/* For pd_service_wait, in this order. */
void pd_readiness_start(pd_readiness *readiness);
void pd_readiness_announce_stop(pd_readiness *readiness);
void pd_readiness_stop(pd_readiness *readiness);

/* Brings the metrics of readiness and of the dependencies up to date. */
void pd_readiness_sample(pd_readiness *readiness);
