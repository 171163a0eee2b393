/* Making calls. `<file>.rpc.h` has a typed pd_call_<name> for each unary RPC. */
#pragma once

#include "common/message/method.h"
#include "common/rpc/identity.h"
#include "common/rpc/runtime.h"
#include "common/stream/stream.h"

/* A connection that is made on first use, and again whenever it breaks. */
typedef struct pd_rpc_channel pd_rpc_channel;

/* To a service at `address` (host:port), by mutual TLS. Its certificate must name `peer_name`.
 * Calls take turns among its replicas that are up: the addresses of a DNS name, or those of a list
 * such as "10.0.0.1:7000,10.0.0.2:7000". */
pd_rpc_channel *pd_rpc_connect(pd_rpc *rpc, const char *address, const pd_tls_files *tls,
                               const char *peer_name, pd_error *err);

/* To the public API at an http:// or https:// URL. Without `ca_file`, the system's CAs count. */
pd_rpc_channel *pd_rpc_connect_url(pd_rpc *rpc, const char *url, const char *ca_file,
                                   pd_error *err);

/* Streams that are open go on until they end or pd_rpc_free cancels them. */
void pd_rpc_channel_free(pd_rpc_channel *channel);
PD_DEFINE_CLEANUP(pd_rpc_channel, pd_rpc_channel_free)

#define PD_RPC_DEFAULT_TIMEOUT_MS 30000

typedef struct pd_rpc_options {
    /* 0 means PD_RPC_DEFAULT_TIMEOUT_MS for pd_rpc_call, and none for pd_rpc_open. */
    int64_t timeout_ms;
    /* While the peer is down, wait for it until the timeout instead of failing at once. */
    bool wait_for_ready;
    const pd_header *headers; /* ended by a NULL name; may be NULL */
    /* For pd_rpc_call, or NULL: asked once a second while the call waits. False cancels it. */
    bool (*still_wanted)(void *user);
    void *user;
} pd_rpc_options;

/* A unary call that blocks; it needs no loop, and is for any thread but a running loop's.
 * `response` points at a pointer to the method's response type, decoded into `arena`. */
int pd_rpc_call(pd_rpc_channel *channel, const pd_method *method, const pd_rpc_options *options,
                const ProtobufCMessage *request, pd_arena *arena, void *response, pd_error *err);

/* On the loop: starts a call of any kind and returns the caller's end, which also reports a failure
 * to start. `options` may be NULL, and is not kept. */
pd_stream *pd_rpc_open(pd_rpc_channel *channel, const pd_method *method,
                       const pd_rpc_options *options);
