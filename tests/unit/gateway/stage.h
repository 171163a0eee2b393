/* A whole gateway between a gRPC client and a scripted scheduler and host, all on one loop and
 * joined by real connections. The scheduler knows KEY, of the tenant "ours", and two sandboxes
 * that start out running: "mine", whose token is TOKEN, and "theirs". */
#pragma once

#include "common/http/server.h"
#include "common/rpc/client.h"
#include "common/rpc/server.h"
#include "services/api-gateway/dispatch/dispatcher.h"
#include "tests/unit/gateway/secrets.h"
#include "tests/unit/unit.h"

enum { STAGE_OPEN_CALLS = 4, STAGE_FAILURES_PER_SECOND = 1, STAGE_BUFFERED_MIB = 16 };
/* The governor takes no audit record, so they all wait. */
enum { STAGE_BACKLOG_MIB = 1 };

struct stage {
    pd_service service;
    pd_arena arena;
    void *directory;
    pd_rpc_server *backend;
    struct dispatcher *dispatcher;
    pd_http_server *http;
    pd_rpc_channel *client;
    int key_lookups;
    int sandbox_lookups;
    bool theirs_is_deleted;
    /* Of "mine". The test answers WakeSandbox, as a relayed call. */
    int state;
    bool wakes;
    /* The newest public call that has reached the backend. */
    pd_stream *relayed;
    const pd_method *relayed_method;
    const char *relayed_tenant;
    const char *relayed_grant;
    int64_t relayed_deadline_ms;
};

int stage_setup(void **state);
int stage_teardown(void **state);
#define stage_test(test) cmocka_unit_test_setup_teardown(test, stage_setup, stage_teardown)

#define stage_until(stage, condition)                                                              \
    while (!(condition))                                                                           \
    pd_loop_turn((stage)->service.loop)

/* Starts a call as a client of the public port. A `timeout_ms` of 0 means none. */
pd_stream *stage_call(struct stage *stage, const pd_method *method, const char *secret,
                      int64_t timeout_ms);

/* Sends a message of `method` in which only `sandbox_id` is set, if it has that field. */
void send_sandbox_id(pd_stream *stream, const pd_method *method, const char *sandbox_id);

/* Starts a call and sends its first message, which is its last unless the method takes more. */
pd_stream *stage_ask(struct stage *stage, const pd_method *method, const char *secret,
                     const char *sandbox_id);

/* A socket that is connected to `server`, which need not be the stage's. */
int stage_dial(const pd_http_server *server);

/* Waits for the next relayed call and its first message, and returns the backend's end. */
pd_stream *stage_accept(struct stage *stage);

/* Waits for the peer's status, and closes `stream`. */
pd_error stage_outcome(struct stage *stage, pd_stream *stream);
