/* gRPC's C core, joined to the event loop. A process has one of these. */
#pragma once

#include "common/loop/loop.h"

typedef struct pd_rpc pd_rpc;

pd_rpc *pd_rpc_new(pd_loop *loop);

/* Free its servers and channels first. It turns the loop until their calls have drained. */
void pd_rpc_free(pd_rpc *rpc);
PD_DEFINE_CLEANUP(pd_rpc, pd_rpc_free)

/* A header of a call. Names are lower case; values are printable ASCII. */
typedef struct pd_header {
    const char *name;
    const char *value;
} pd_header;

/* What the gateway tells the scheduler of the caller that it authenticated. */
#define PD_HEADER_TENANT "paddock-tenant"
#define PD_HEADER_KEY_ID "paddock-key-id"
#define PD_HEADER_ROLE "paddock-role" /* the number of a paddock.v1.Role */
/* What the gateway shows a host. */
#define PD_HEADER_GRANT "paddock-grant"
/* The trailer that carries pd_error.reason. */
#define PD_TRAILER_REASON "paddock-reason"
