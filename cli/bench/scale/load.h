/* Calls to the scheduler, from clients that each wait for one answer before the next call. */
#pragma once

#include "cli/bench/scale/plane.h"
#include "common/base/random.h"

enum { LOAD_CLIENTS = 32 };

typedef enum load_kind {
    LOAD_CREATE,
    LOAD_DELETE,
    LOAD_REFUSAL, /* a create of a whole host's memory, which must be refused as NO_CAPACITY */
} load_kind;

/* One for each call. A delete takes the id that a create left. */
typedef struct load_call {
    char sandbox_id[PD_ID_SIZE];
    int64_t microseconds;
} load_call;

/* It ends at the first call that fails. */
int load_scheduler(plane *p, load_kind kind, load_call *calls, size_t count, pd_error *err);
