/* A pd_http_client on the bench. Each connection is a socket pair, whose far end goes to the
 * bench's server, or to the test, which then plays the server in raw bytes. */
#pragma once

#include "common/http/client.h"
#include "tests/unit/http/client1.h"

#define MAX_CALLS 8

struct caller {
    struct bench *bench;
    pd_http_client_options options; /* change them before the first call */
    bool scripted;
    const pd_error *failure; /* of further attempts */

    pd_http_client *client;
    size_t connection_count;
    pd_socket *far_ends[MAX_CALLS];
    pd_http_request requests[MAX_CALLS];
    pd_http_call *calls[MAX_CALLS];
    size_t call_count;
    pd_buffer text;
};

int caller_setup(void **state);
int caller_teardown(void **state);
#define caller_test(test) cmocka_unit_test_setup_teardown(test, caller_setup, caller_teardown)

/* Fills in what `request` lacks for a GET. With a `body`, it sends that and ends. */
pd_http_call *start_call(struct caller *caller, pd_http_request request, const char *body);
void free_calls(struct caller *caller);

/* The `number`th scripted connection, from 0, once it has been made. */
pd_socket *far_end(struct caller *caller, size_t number);
/* Writes `bytes` and perhaps hangs up. */
void say(pd_socket *socket, const char *bytes, bool hang_up);

/* Waits for the call's end, and returns its body, or why it failed. Valid until the next use. */
const char *expect_body(struct caller *caller, pd_http_call *call);
const char *expect_failure(struct caller *caller, pd_http_call *call);
