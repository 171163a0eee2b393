#include "common/rpc/server.h"

#include <errno.h>
#include <grpc/support/time.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/map.h"
#include "common/base/request_id.h"
#include "common/base/text.h"
#include "common/loop/ticker.h"
#include "common/rpc/core.h"
#include "common/rpc/unary_handler.h"
#include "grpc/health/v1/health.methods.h"

/* gRPC queues further calls until one of these is free. */
#define ACCEPTORS 16

struct route {
    const pd_method *method;
    pd_rpc_unary_handler *unary;
    const void *handlers;
    pd_rpc_stream_handler *stream;
    void *user;
    bool is_routine;
};

struct acceptor {
    pd_rpc_server *server;
    pd_rpc_tag tag;
    grpc_call *call;
    grpc_call_details details;
    grpc_metadata_array headers;
};

struct pd_rpc_server {
    pd_list link;
    pd_rpc *rpc;
    grpc_server *grpc;
    pd_unary_runner *runner;
    pd_map routes; /* by path */
    int port;
    bool draining;
    bool closing;
    pd_rpc_tag drained;
    size_t open_tags;
    struct acceptor acceptors[ACCEPTORS];
};

const char *pd_rpc_header(const pd_rpc_context *context, const char *name)
{
    for (const pd_header *header = context->headers; header->name; header++)
        if (strcmp(header->name, name) == 0)
            return header->value;
    return NULL;
}

static const pd_header *copy_headers(const grpc_metadata_array *metadata, pd_arena *arena)
{
    pd_header *headers = pd_arena_array(arena, metadata->count + 1, sizeof *headers);
    for (size_t i = 0; i < metadata->count; i++)
        headers[i] = (pd_header){pd_rpc_text(metadata->metadata[i].key, arena),
                                 pd_rpc_text(metadata->metadata[i].value, arena)};
    return headers;
}

static int64_t monotonic_deadline(gpr_timespec deadline)
{
    if (deadline.tv_sec == INT64_MAX)
        return INT64_MAX;
    gpr_timespec left = gpr_time_sub(deadline, gpr_now(deadline.clock_type));
    return pd_monotonic_ms() + left.tv_sec * 1000 + left.tv_nsec / 1000000;
}

static int identify(grpc_call *call, pd_identity *peer, pd_error *err)
{
    grpc_auth_context *auth = grpc_call_auth_context(call);
    grpc_auth_property_iterator names =
        grpc_auth_context_find_properties_by_name(auth, GRPC_X509_CN_PROPERTY_NAME);
    const grpc_auth_property *name = grpc_auth_property_iterator_next(&names);
    int result = pd_identity_parse(name ? name->value : "", peer, err);
    grpc_auth_context_release(auth);
    return result;
}

static int check_caller(const pd_method *method, const pd_identity *peer, pd_error *err)
{
    for (const char *const *caller = method->callers; *caller; caller++)
        if (strcmp(*caller, "*") == 0 || strcmp(*caller, peer->service) == 0)
            return 0;
    return pd_fail(err, PD_PERMISSION_DENIED, "the %s may not call %s", peer->service,
                   method->name);
}

static void dispatch(struct acceptor *acceptor)
{
    pd_rpc_server *server = acceptor->server;
    pd_autoarena pd_arena arena = {0};
    const char *path = pd_rpc_text(acceptor->details.method, &arena);
    const struct route *route = pd_map_get(&server->routes, path);
    pd_error err;
    if (!route) {
        pd_error_set(&err, PD_UNIMPLEMENTED, "", "this service has no method %s", path);
        pd_stream_close(pd_rpc_bridge_server(server->rpc, acceptor->call, server, NULL), &err);
        return;
    }
    if (!route->is_routine)
        pd_tickers_rouse();
    pd_rpc_context context = {
        .method = route->method,
        .user = route->user,
        .deadline_ms = monotonic_deadline(acceptor->details.deadline),
        .arena = &arena,
        .headers = copy_headers(&acceptor->headers, &arena),
    };
    pd_request_id id = pd_request_id_parse(pd_rpc_header(&context, PD_HEADER_REQUEST_ID));
    PD_REQUEST_SCOPE(&id);
    pd_stream *stream = pd_rpc_bridge_server(server->rpc, acceptor->call, server, route->method);
    if (identify(acceptor->call, &context.peer, &err) < 0 ||
        check_caller(route->method, &context.peer, &err) < 0)
        pd_stream_close(stream, &err);
    else if (route->stream)
        route->stream(&context, stream);
    else
        pd_unary_runner_serve(server->runner, route->unary, route->handlers, &context, stream);
}

static void accept_next(struct acceptor *acceptor)
{
    pd_rpc_server *server = acceptor->server;
    grpc_call_details_init(&acceptor->details);
    grpc_metadata_array_init(&acceptor->headers);
    server->open_tags++;
    pd_assert(grpc_server_request_call(server->grpc, &acceptor->call, &acceptor->details,
                                       &acceptor->headers, server->rpc->queue, server->rpc->queue,
                                       pd_rpc_lend(&acceptor->tag)) == GRPC_CALL_OK);
}

static void accepted(void *user)
{
    struct acceptor *acceptor = user;
    pd_rpc_server *server = acceptor->server;
    server->open_tags--;
    if (acceptor->tag.succeeded && server->closing)
        grpc_call_unref(acceptor->call);
    else if (acceptor->tag.succeeded)
        dispatch(acceptor);
    grpc_call_details_destroy(&acceptor->details);
    grpc_metadata_array_destroy(&acceptor->headers);
    if (!server->draining)
        accept_next(acceptor);
}

static void add_route(pd_rpc_server *server, struct route route)
{
    struct route *copy = pd_new(struct route);
    *copy = route;
    pd_assert(!pd_map_put(&server->routes, route.method->path, copy));
}

void pd_rpc_server_add_unary(pd_rpc_server *server, const pd_method *method,
                             pd_rpc_unary_handler *handler, const void *handlers, void *user)
{
    add_route(server, (struct route){method, .unary = handler, .handlers = handlers, .user = user});
}

void pd_rpc_server_add_stream(pd_rpc_server *server, const pd_method *method,
                              pd_rpc_stream_handler *handler, void *user)
{
    add_route(server, (struct route){method, .stream = handler, .user = user});
}

void pd_rpc_server_mark_routine(pd_rpc_server *server, const pd_method *method)
{
    ((struct route *)pd_map_get(&server->routes, method->path))->is_routine = true;
}

static bool serves(const pd_rpc_server *server, const char *service)
{
    pd_autofree char *prefix = pd_format("/%s/", service);
    pd_autofree struct route **routes = (struct route **)pd_map_values(&server->routes);
    for (struct route **route = routes; *route; route++)
        if (pd_text_after((*route)->method->path, prefix))
            return true;
    return false;
}

static int check_health(const void *handlers, pd_rpc_context *context,
                        const ProtobufCMessage *request, ProtobufCMessage *response, pd_error *err)
{
    (void)handlers;
    pd_rpc_server *server = context->user;
    const char *service = ((const Grpc__Health__V1__HealthCheckRequest *)request)->service;
    if (*service && !serves(server, service))
        return pd_fail(err, PD_NOT_FOUND, "there is no service %s here", service);
    bool serving = !server->rpc->is_serving || server->rpc->is_serving(server->rpc->health);
    ((Grpc__Health__V1__HealthCheckResponse *)response)->status =
        serving ? GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__SERVING
                : GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__NOT_SERVING;
    return 0;
}

pd_rpc_server *pd_rpc_server_new(pd_rpc *rpc, unsigned threads)
{
    pd_autoarena pd_arena arena = {0};
    grpc_channel_args arguments = pd_rpc_arguments(NULL, &arena);
    pd_rpc_server *server = pd_new(pd_rpc_server);
    server->rpc = rpc;
    server->grpc = grpc_server_create(&arguments, NULL);
    server->runner = pd_unary_runner_new(rpc->loop, threads);
    pd_list_append(&rpc->servers, &server->link);
    grpc_server_register_completion_queue(server->grpc, rpc->queue, NULL);
    pd_rpc_server_add_unary(server, &pd_method_check, check_health, NULL, server);
    pd_rpc_server_mark_routine(server, &pd_method_check);
    return server;
}

/* gRPC does not say why it cannot listen, so this finds out by trying. */
static int explain_listen_failure(const char *address, pd_error *err)
{
    const char *colon = strrchr(address, ':');
    size_t brackets = address[0] == '[' && colon && colon - address >= 2;
    pd_autofree char *host =
        pd_strndup(address + brackets, colon ? (size_t)(colon - address) - 2 * brackets : 0);
    struct addrinfo *found;
    if (!colon ||
        getaddrinfo(host, colon + 1, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found))
        return pd_fail(err, PD_INVALID_ARGUMENT, "cannot listen at '%s': it is not HOST:PORT",
                       address);
    pd_autoclose int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int cause = fd < 0 || bind(fd, found->ai_addr, found->ai_addrlen) < 0 ? errno : 0;
    freeaddrinfo(found);
    if (cause)
        return pd_fail_errno(err, cause, "cannot listen at %s, so free it or choose another",
                             address);
    return pd_fail(err, PD_INVALID_ARGUMENT,
                   "cannot serve TLS at %s; check that the key belongs to the certificate",
                   address);
}

int pd_rpc_server_start(pd_rpc_server *server, const char *address, const pd_tls_files *tls,
                        pd_error *err)
{
    grpc_server_credentials *credentials = pd_rpc_server_credentials(tls, err);
    if (!credentials)
        return -1;
    server->port = grpc_server_add_http2_port(server->grpc, address, credentials);
    grpc_server_credentials_release(credentials);
    if (server->port == 0)
        return explain_listen_failure(address, err);

    grpc_server_start(server->grpc);
    for (size_t i = 0; i < ACCEPTORS; i++) {
        struct acceptor *acceptor = &server->acceptors[i];
        *acceptor = (struct acceptor){.server = server, .tag = {accepted, acceptor}};
        accept_next(acceptor);
    }
    return 0;
}

int pd_rpc_server_port(const pd_rpc_server *server)
{
    return server->port;
}

static void shut_down(void *user)
{
    pd_rpc_server *server = user;
    server->open_tags--;
}

static void drain(pd_rpc_server *server)
{
    if (server->draining)
        return;
    server->draining = true;
    server->drained = (pd_rpc_tag){shut_down, server};
    server->open_tags++;
    grpc_server_shutdown_and_notify(server->grpc, server->rpc->queue,
                                    pd_rpc_lend(&server->drained));
}

void pd_rpc_drain(pd_rpc *rpc)
{
    PD_LIST_EACH (node, &rpc->servers)
        drain(PD_CONTAINER(node, pd_rpc_server, link));
}

void pd_rpc_server_free(pd_rpc_server *server)
{
    if (!server)
        return;
    pd_list_remove(&server->link);
    server->closing = true;
    drain(server);
    grpc_server_cancel_all_calls(server->grpc);
    pd_rpc_bridges_drain(server->rpc, server);
    while (server->open_tags > 0)
        pd_loop_turn(server->rpc->loop);
    pd_unary_runner_free(server->runner);
    grpc_server_destroy(server->grpc);
    pd_map_done(&server->routes, free);
    free(server);
}
