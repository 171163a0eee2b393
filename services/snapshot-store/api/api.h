/* paddock.internal.v1.StoreService, and the setting up of all the store's services. */
#pragma once

#include "common/rpc/server.h"
#include "common/token/token.h"
#include "services/snapshot-store/store.h"

struct api_settings {
    const pd_token_key *grant_key;
    int64_t base_lifetime_ms;
    const char *read_delay_file; /* may be NULL */
};

/* Adds the services to `server`. It borrows all. */
struct api *api_new(pd_loop *loop, pd_rpc_server *server, struct store *store,
                    const struct api_settings *settings);

/* Once the store is stopping and the server is freed. It turns the loop. Accepts NULL. */
void api_free(struct api *api);
