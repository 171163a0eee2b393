/* Passes a gateway's calls on to the sandbox that its grant names. */
#pragma once

#include "common/rpc/server.h"
#include "services/host-worker/worker/sandboxes/sandboxes.h"

typedef struct relay relay;

/* Borrows all three. */
relay *relay_new(sandboxes *table, const pd_token_key *grant_key, const char *host_id);
/* Free the server first. */
void relay_free(relay *self);
PD_DEFINE_CLEANUP(relay, relay_free)

/* Serves every public method whose backend is the sandbox. */
void relay_serve(relay *self, pd_rpc_server *server);
