/* The agent's state. It lasts as long as the guest, and belongs to the loop's thread. */
#pragma once

#include "common/base/map.h"
#include "common/loop/pool.h"
#include "common/stream/stream.h"
#include "services/guest-agent/call/receipts.h"

struct agent {
    pd_loop *loop;
    pd_pool *file_pool;
    struct defaults *defaults;
    char authority_id[65]; /* of the interception CA that it has installed, if any */
    bool activated;        /* as a sandbox, at least once */
    /* What an activation has left to do after its answer. */
    struct {
        pd_timer *timer;
        bool pending, renamed, unobserved;
    } settling;
    struct outbox *outbox;
    struct receipts receipts;
    pd_list repeats; /* calls that wait for an earlier one with their idempotency key */
    struct process_table *processes;
    pd_map watchers;
    size_t port_connections;
    struct volumes *volumes;
};

int agent_init(struct agent *agent, pd_error *err);

/* Takes the callee's end of a call. What an `internal` call starts is hidden from users. */
void agent_serve(struct agent *agent, const char *path, pd_stream *stream, bool internal);
