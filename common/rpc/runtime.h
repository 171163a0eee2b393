/* gRPC's C core, joined to the event loop. A process has one of these. */
#pragma once

#include "common/loop/loop.h"

typedef struct pd_rpc pd_rpc;

pd_rpc *pd_rpc_new(pd_loop *loop);

/* Free its servers and channels first. It turns the loop until their calls have drained. */
void pd_rpc_free(pd_rpc *rpc);
PD_DEFINE_CLEANUP(pd_rpc, pd_rpc_free)

/* Gives its servers' health service its answer: `is_serving` runs on any thread. Without it, they
 * always serve. */
void pd_rpc_set_health(pd_rpc *rpc, bool (*is_serving)(void *user), void *user);

/* On the loop: its servers stop listening, and tell their clients to make new calls elsewhere.
 * Calls that are open go on. */
void pd_rpc_drain(pd_rpc *rpc);

/* A header of a call. Names are lower case; values are printable ASCII. */
typedef struct pd_header {
    const char *name;
    const char *value;
} pd_header;

/* What the gateway tells the scheduler of the caller that it authenticated. */
#define PD_HEADER_TENANT "paddock-tenant"
#define PD_HEADER_KEY_ID "paddock-key-id"
#define PD_HEADER_ROLE "paddock-role"   /* the number of a paddock.v1.Role */
#define PD_HEADER_OWNER "paddock-owner" /* the key's, if it has one */
#define PD_HEADER_CHAIN "paddock-chain" /* the key's, by pd_chain_pack */
/* What the gateway shows a host. */
#define PD_HEADER_GRANT "paddock-grant"
/* Whose connection an egress-gateway carries to the tool-gateway. */
#define PD_HEADER_SANDBOX "paddock-sandbox"
#define PD_HEADER_GENERATION "paddock-generation"
/* The id in common/base/request_id.h. Clients and servers pass it on by themselves. */
#define PD_HEADER_REQUEST_ID "x-request-id"
/* The trailer that carries pd_error.reason. */
#define PD_TRAILER_REASON "paddock-reason"
