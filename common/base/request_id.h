/* The id of the client's request that a thread is working for. Its log lines carry the id, and so
 * do its calls to other services. */
#pragma once

#include "common/base/memory.h"

/* Empty for work that no request caused. */
typedef struct pd_request_id {
    char text[64 + 1];
} pd_request_id;

/* From a header, which may be NULL. Empty unless it is 1 to 64 letters, digits, '-', '_' or '.'. */
pd_request_id pd_request_id_parse(const char *text);
pd_request_id pd_request_id_new(void);

/* This thread's. It changes with each PD_REQUEST_SCOPE. */
const pd_request_id *pd_request_id_current(void);

/* Makes `id` the thread's until the end of the scope. */
#define PD_REQUEST_SCOPE(id)                                                                       \
    pd_cleanup(pd_request_id_swap) __attribute__((unused)) pd_request_id pd_outer_request =        \
        pd_request_id_swap(id)

/* Sets the thread's, and returns the one that it had. */
pd_request_id pd_request_id_swap(const pd_request_id *id);
