/* The same call for many sandboxes, several at a time. None is tried again. */
#pragma once

#include "cli/bench/bench.h"

typedef enum volley_call { VOLLEY_NONE, VOLLEY_CREATE, VOLLEY_PAUSE, VOLLEY_RESUME } volley_call;

typedef struct volley {
    volley_call call;
    bool then_command; /* each sandbox then runs FIRST_COMMAND */
    size_t count;
    size_t at_once;    /* 0: all */
    sandbox_spec spec; /* for a create */
    /* A create sets this. One that has failed is NULL, and is passed over. */
    Paddock__V1__Sandbox **sandboxes;

    int64_t microseconds;
    size_t failed, pooled;
} volley;

/* If any fails, the others still go on, and the error is that of the last. */
int volley_fire(bench *b, volley *v, pd_error *err);
