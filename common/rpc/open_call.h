/* The calls that this process is serving: their metrics, their lines in the log, and whether a
 * shutdown should wait for them. */
#pragma once

#include <stdint.h>

#include "common/base/list.h"
#include "common/base/request_id.h"
#include "common/message/method.h"

typedef struct pd_open_call {
    pd_list link;
    const pd_method *method; /* NULL until it has begun */
    int64_t start_us;
    pd_request_id request_id;
} pd_open_call;

/* The call takes the thread's request id, and must not move until it has ended. */
void pd_open_call_begin(pd_open_call *call, const pd_method *method);
/* Harmless on a zeroed one. Only a call with a request id can leave a line in the log. */
void pd_open_call_end(pd_open_call *call, const pd_error *status);

/* Whether a call that ends so has failed by a fault of the fleet's, and not of the caller's. */
bool pd_code_is_fault(pd_code code);

typedef enum pd_logged_calls {
    PD_LOG_NO_CALLS,
    PD_LOG_FAILED_CALLS, /* by a fault of the fleet's; the default */
    PD_LOG_ALL_CALLS,
} pd_logged_calls;

/* Call it before any is served. */
void pd_open_calls_log(pd_logged_calls which);

/* How many are likely to end by themselves: the unary ones, and streams younger than `patience_ms`.
 */
size_t pd_open_calls_worth_waiting_for(int64_t patience_ms);
