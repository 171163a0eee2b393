/* Calls to the hosts' workers, from any thread but the loop's. */
#pragma once

#include "paddock/internal/v1/worker.rpc.h"
#include "services/scheduler/policy/sandbox.h"

/* API calls that may wait for a host at once, on one replica. */
#define MAX_WAITING_CALLS 512
#define MAX_WAITING_CALLS_PER_TENANT 256

struct workers;

struct worker {
    const char *host_id;
    const char *address;
};

/* `tls` must last. */
struct workers *workers_new(pd_rpc *rpc, const pd_tls_files *tls);
void workers_free(struct workers *workers);

struct worker worker_of(const struct sandbox *sandbox);

/* As pd_rpc_call. Without `options` it waits a few seconds. */
int workers_call(struct workers *workers, struct worker worker, const pd_method *method,
                 const pd_rpc_options *options, const ProtobufCMessage *request, pd_arena *arena,
                 void *response, pd_error *err);

/* The same to a host's egress-gateway, at that one's address. */
int workers_call_gateway(struct workers *workers, struct worker gateway, const pd_method *method,
                         const ProtobufCMessage *request, pd_arena *arena, void *response,
                         pd_error *err);

int workers_stop_sandbox(struct workers *workers, struct worker worker, const char *sandbox_id,
                         uint32_t generation, pd_error *err);

/* An API call takes a seat before it waits for a host, so that slow hosts cannot tie up every
 * thread, nor one tenant every seat. `tenant_id` must last until the seat is left. */
struct seat {
    struct workers *workers;
    const char *tenant_id;
};

/* PD_UNAVAILABLE if there is none. */
int workers_take_seat(struct workers *workers, const char *tenant_id, struct seat *seat,
                      pd_error *err);
/* Accepts a zeroed seat. */
void workers_leave_seat(struct seat *seat);
#define scoped_seat pd_cleanup(workers_leave_seat)
