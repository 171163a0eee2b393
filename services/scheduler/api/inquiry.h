/* Asking the template-builder what an image or a built template starts from. It never makes a call
 * wait, so the scheduler asks again and again, and holds no thread in between. */
#pragma once

#include "paddock/internal/v1/builder.pb-c.h"
#include "services/scheduler/api/call.h"

typedef Paddock__Internal__V1__ResolveSourceResponse resolved_source;

/* Starts out zeroed. */
struct inquiry {
    const resolved_source *answer; /* once there is one */
    char *ticket;
    char *unloadable_id;
    int64_t begin_ms;
    int64_t silent_since_ms; /* 0 while the builder answers */
    unsigned rejections;
};

/* Asks once, for a call of CreateSandbox. Without an answer yet, it sets how long to wait. */
int inquiry_ask(struct inquiry *inquiry, const struct call *call, int64_t *delay_ms, pd_error *err);

/* If another answer might get round the failure to start from this one, drops it and says so. */
bool inquiry_reject(struct inquiry *inquiry, const pd_error *failure);
