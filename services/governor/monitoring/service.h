/* The calls that write and read sandboxes' logs and metrics. */
#pragma once

#include "common/call/caller.h"
#include "common/rpc/client.h"
#include "common/rpc/server.h"
#include "services/governor/monitoring/records.h"

struct monitoring {
    struct records records;
    pd_rpc_channel *scheduler;
    atomic_bool events_fail; /* then reports do not wait for them */
};

/* `service` must outlast the server. */
void monitoring_serve_reports(struct monitoring *service, pd_rpc_server *server);
void monitoring_serve_queries(struct monitoring *service, pd_rpc_server *server);

/* Logs the scheduler's events up to now, or until `*stop` is set. `stop` may be NULL. */
int monitoring_take_events(struct monitoring *service, const atomic_bool *stop, pd_error *err);

/* Whether the caller may learn what ran inside a sandbox. */
int monitoring_check_reader(const struct monitoring *service, const pd_caller *caller,
                            const char *id, struct monitored *found, pd_arena *arena,
                            pd_error *err);

/* The scheduler's word on a sandbox, or NULL. */
Paddock__Internal__V1__LocateSandboxResponse *monitoring_locate(const struct monitoring *service,
                                                                const char *sandbox_id,
                                                                pd_arena *arena, pd_error *err);
