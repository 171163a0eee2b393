/* A host for walks. Its sandboxes are the real agent's file calls, on this machine's files. */
#pragma once

#include <pthread.h>

#include "services/guest-agent/agent.h"
#include "services/template-builder/steps/walk.h"

struct workshop {
    pd_arena arena;
    struct agent agent;
    pthread_t thread;
    struct guest guest;

    /* For the test to set. */
    Paddock__V1__Recipe given;
    Paddock__V1__TemplateConfig base;
    pd_buffer context;
    bool has_everything_cached; /* and each disk's id is its key */

    /* Of the last walk. */
    struct disk result;
    Paddock__V1__BuildFailure *failure;
    pd_error err;
    pd_buffer bases; /* each with a space after it */
    unsigned ran, cached, open;

    pd_map cache;
    unsigned saved;
    char *folder; /* empty at first */
};

int workshop_setup(void **state);
int workshop_teardown(void **state);
#define workshop_test(test) cmocka_unit_test_setup_teardown(test, workshop_setup, workshop_teardown)

/* Reads and walks `given` with this Dockerfile. */
int workshop_walk(struct workshop *shop, const char *dockerfile);
