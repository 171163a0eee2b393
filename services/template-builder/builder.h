/* One replica of the template-builder. All that must outlast it is in Postgres and in the store. */
#pragma once

#include <stdatomic.h>

#include "common/loop/ticker.h"
#include "common/rpc/client.h"
#include "common/service/service.h"
#include "services/template-builder/oci/image.h"
#include "services/template-builder/settings.h"
#include "services/template-builder/tables/scope.h"

struct builder {
    const struct builder_settings *settings;
    const pd_service *service;
    pd_db *db;
    pd_db *lease_db; /* so that a busy pool costs no job its lease */
    pd_rpc_channel *scheduler;
    pd_rpc_channel *store;
    images *images;

    /* Set by builder_start. */
    struct crew *crew;
    struct jobs *jobs;
    struct sandboxes *sandboxes;
    struct build_logs *logs;
    pd_ticker *dispatcher;
    pd_ticker *janitor;
    int64_t next_stray_search_ms; /* the janitor's */
    atomic_bool stopping;
};

/* Starts the background work of a builder whose first group of members is set. */
void builder_start(struct builder *builder);

/* On the loop's thread, once the server is gone. It hands its jobs back, for another replica or for
 * its next start, and turns the loop until they have let go. */
void builder_stop(struct builder *builder);
