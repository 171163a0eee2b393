#include "services/egress-gateway/inspect/inspection.h"

#include <stdlib.h>

#include "common/base/map.h"
#include "services/egress-gateway/inspect/request.h"

struct inspector {
    pd_loop *loop;
    pd_map allotments; /* by sandbox id */
};

/* Of one sandbox: responses that it has not read, and what HTTP/2 servers may send ahead. */
#define MAX_UNSENT (128 * PD_MIB)
#define SPARE_WINDOW (32 * PD_MIB)

inspector *inspector_new(pd_loop *loop)
{
    inspector *shared = pd_new(inspector);
    shared->loop = loop;
    return shared;
}

void inspector_free(inspector *shared)
{
    pd_assert(!shared || shared->allotments.count == 0);
    free(shared);
}

static void log_malformed(void *user, int status, const char *why)
{
    const inspection *connection = user;
    pd_autoarena pd_arena arena = {0};
    Paddock__V1__EgressLogEntry entry = PADDOCK__V1__EGRESS_LOG_ENTRY__INIT;
    entry.protocol = PADDOCK__V1__PROTOCOL__PROTOCOL_HTTP;
    entry.host = (char *)envelope_label(&connection->outside, &arena);
    entry.port = connection->outside.port;
    entry.status = (uint32_t)status;
    entry.verdict = PADDOCK__V1__VERDICT__VERDICT_DENIED;
    entry.rule = OWN_RULE;
    entry.detail = (char *)why;
    sandbox_log(connection->owner, &entry);
}

static allotment *take_allotment(inspector *shared, const char *sandbox_id)
{
    static const pd_http_server_options options = {
        .head_timeout_ms = 60000,
        .idle_timeout_ms = 10 * 60000L,
        .send_timeout_ms = 60 * 60000L,
        .max_unsent = MAX_UNSENT,
        .max_streams = UPSTREAM_MAX_CONNECTIONS,
        .stream_window = 2 * PD_CHUNK_SIZE, /* the guest is near */
        .handler_continues = true,
        .handler = request_start,
        .refused = log_malformed,
    };
    allotment *allotted = pd_map_get(&shared->allotments, sandbox_id);
    if (!allotted) {
        allotted = pd_new(allotment);
        allotted->server = pd_http_server_new(shared->loop, &options, NULL);
        allotted->spare_window = SPARE_WINDOW;
        pd_map_put(&shared->allotments, sandbox_id, allotted);
    }
    allotted->inspection_count++;
    return allotted;
}

static void give_allotment_back(inspection *connection)
{
    allotment *allotted = connection->allotted;
    if (--allotted->inspection_count > 0)
        return;
    pd_map_remove(&connection->shared->allotments, connection->owner->id);
    pd_http_server_free(allotted->server);
    free(allotted);
}

static void on_guest_closed(void *user)
{
    inspection *connection = user;
    connection->guest = NULL;
    if (pd_list_empty(&connection->requests))
        pd_task_schedule(&connection->ended);
}

inspection *inspection_new(inspector *shared, const inspection_start *start)
{
    inspection *connection = pd_new(inspection);
    *connection = (inspection){
        .shared = shared,
        .owner = start->owner,
        .allotted = take_allotment(shared, start->owner->id),
        .outside = {start->server_name ? pd_strdup(start->server_name) : NULL, start->destination,
                    start->port},
    };
    pd_list_init(&connection->requests);
    pd_task_init(&connection->ended, shared->loop, start->ended, start->user);
    connection->guest = pd_http_serve(connection->allotted->server, start->socket, start->secure,
                                      on_guest_closed, connection);
    return connection;
}

/* Idle connections to the outside go whatever the policy says: names may now lead elsewhere. */
void inspection_review(inspection *connection)
{
    PD_LIST_EACH (node, &connection->requests)
        request_review(PD_CONTAINER(node, request, link));
    if (pd_list_empty(&connection->requests))
        upstream_free(pd_take(connection->server));
    else
        pd_http_client_close_idle(connection->server->client);
}

void inspection_free(inspection *connection)
{
    if (!connection)
        return;
    PD_LIST_EACH (node, &connection->requests)
        request_abandon(PD_CONTAINER(node, request, link));
    if (connection->guest)
        pd_http_connection_drop(connection->guest);
    upstream_free(connection->server);
    pd_task_cancel(&connection->ended);
    give_allotment_back(connection);
    free((char *)connection->outside.server_name);
    free(connection);
}
