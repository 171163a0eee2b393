/* What the parts of the supervisor share. All of it belongs to the loop. */
#pragma once

#include "common/base/map.h"
#include "common/rpc/client.h"
#include "services/egress-gateway/supervisor/supervisor.h"

struct supervisor {
    pd_loop *loop;
    const gateway_settings *settings;
    pd_rpc_channel *scheduler;
    pd_rpc_channel *broker;
    pd_rpc_channel *governor;
    pd_rpc_channel *tools; /* NULL without that setting */
    int spawner_socket;
    int log_folder;
    pd_watch *spawner_watch;
    bool spawner_gone;
    bool closing;

    pd_map attachments; /* by sandbox id */
    pd_map tenants;     /* by id */
    /* Counts the changes that proxies must confirm, so that each has a number. */
    uint64_t change_count;

    struct surroundings *surroundings;
    struct journal *journal;
    struct syncer *syncer;
    struct refreshes *refreshes;
    struct door *door;
};
