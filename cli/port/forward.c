/* The command `sandbox forward`. */
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdlib.h>

#include "cli/client/client.h"
#include "cli/commands.h"
#include "cli/frame/interrupt.h"
#include "cli/port/mapping.h"
#include "common/base/file.h"
#include "common/base/reason.h"
#include "common/port/splice.h"
#include "common/port/tunnel.h"
#include "paddock/v1/ports.methods.h"
#include "paddock/v1/sandboxes.methods.h"

enum { MAX_MAPPINGS = 64, ACCEPT_RETRY_MS = 100 };

typedef struct addrinfo address_list;
PD_DEFINE_CLEANUP(address_list, freeaddrinfo)

typedef struct forward_settings {
    const char *bind;
} forward_settings;

typedef struct listener {
    struct forwarder *forwarder;
    port_mapping ports;
    int fd;
    pd_watch *watch;
    pd_timer *retry;
} listener;

typedef struct forwarder {
    client api;
    const cli_call *call;
    const char *address;
    listener listeners[MAX_MAPPINGS];
    size_t listener_count;
    pd_list connections;
    pd_error fatal;
} forwarder;

typedef struct connection {
    pd_list link;
    forwarder *forwarder;
    pd_splice *splice;
} connection;

static void forwarder_done(forwarder *f)
{
    PD_LIST_EACH (node, &f->connections)
        pd_splice_stop(PD_CONTAINER(node, connection, link)->splice,
                       &(pd_error){.code = PD_CANCELLED});
    for (listener *l = f->listeners; l < f->listeners + f->listener_count; l++) {
        pd_watch_free(l->watch);
        pd_timer_free(l->retry);
        pd_close(&l->fd);
    }
    client_done(&f->api);
}

static void on_closed(void *user, const pd_error *status)
{
    pd_autofree connection *c = user;
    pd_list_remove(&c->link);
    if (pd_error_is(status, PD_REASON_SANDBOX_NOT_FOUND) || status->code == PD_UNAUTHENTICATED)
        c->forwarder->fatal = *status;
    else if (status->code != PD_OK && status->code != PD_CANCELLED && status->code != PD_ABORTED)
        cli_print_error(status, c->forwarder->call->json);
}

static void carry(listener *l, int fd)
{
    forwarder *f = l->forwarder;
    Paddock__V1__ConnectPortRequest request = PADDOCK__V1__CONNECT_PORT_REQUEST__INIT;
    request.sandbox_id = f->call->operands[0];
    request.server_case = PADDOCK__V1__CONNECT_PORT_REQUEST__SERVER_PORT;
    request.port = l->ports.remote;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));

    connection *c = pd_new(connection);
    c->forwarder = f;
    pd_list_append(&f->connections, &c->link);
    pd_error err;
    pd_stream *tunnel = pd_tunnel_open(client_stream(&f->api, &pd_method_connect_port), &request);
    pd_splice *splice =
        pd_splice_start(tunnel, &(pd_splice_options){fd, fd, .done = on_closed, .user = c}, &err);
    if (splice)
        c->splice = splice;
    else
        on_closed(c, &err);
}

static void start_accepting(void *user)
{
    listener *l = user;
    pd_watch_want(l->watch, true, false);
}

static void accept_one(void *user)
{
    listener *l = user;
    int fd = accept4(l->fd, NULL, NULL, SOCK_CLOEXEC);
    if (fd >= 0) {
        carry(l, fd);
    } else if (errno != EAGAIN) {
        pd_watch_want(l->watch, false, false);
        pd_timer_start(l->retry, ACCEPT_RETRY_MS);
    }
}

static uint32_t port_of(int fd)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } address = {0};
    getsockname(fd, &address.any, &(socklen_t){sizeof address});
    return ntohs(address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port);
}

static int start_listening(listener *l, pd_error *err)
{
    const forwarder *f = l->forwarder;
    pd_autofree char *port = pd_format("%u", l->ports.local);
    pd_auto(address_list) address_list *found = NULL;
    address_list hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    if (getaddrinfo(f->address, port, &hints, &found) != 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "--bind: '%s' is no IP address", f->address);
    l->fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (l->fd < 0 || setsockopt(l->fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(l->fd, found->ai_addr, found->ai_addrlen) < 0 || listen(l->fd, SOMAXCONN) < 0)
        return pd_fail_errno(err, errno, "cannot listen on port %s of %s ('0:%u' picks a free one)",
                             port, f->address, l->ports.remote);
    l->ports.local = port_of(l->fd);
    l->retry = pd_timer_new(f->api.loop, start_accepting, l);
    l->watch = pd_watch_new(f->api.loop, l->fd, accept_one, l, err);
    if (!l->watch)
        return -1;
    start_accepting(l);
    return 0;
}

static void announce(const forwarder *f)
{
    pd_auto(json_t) json_t *all = json_array();
    for (const listener *l = f->listeners; l < f->listeners + f->listener_count; l++) {
        json_array_append_new(all, json_pack("{ss si si}", "address", f->address, "localPort",
                                             (int)l->ports.local, "port", (int)l->ports.remote));
        if (!f->call->json)
            cli_line(stdout, "Forwarding port %u of %s to port %u", l->ports.local, f->address,
                     l->ports.remote);
    }
    if (f->call->json)
        cli_print_json(stdout, json_pack("{sO}", "forwards", all));
    (void)fflush(stdout);
}

static int check_sandbox(forwarder *f, pd_error *err)
{
    Paddock__V1__GetSandboxRequest request = PADDOCK__V1__GET_SANDBOX_REQUEST__INIT;
    request.sandbox_id = f->call->operands[0];
    return client_call(&f->api, &pd_method_get_sandbox, &request.base, f->call->arena, NULL, err);
}

static void drop_signals(void *user)
{
    (void)user;
    while (cli_next_signal())
        continue;
}

static int serve(forwarder *f, pd_error *err)
{
    pd_raise_file_limit();
    pd_watch *signals = cli_watch_signals(f->api.loop, drop_signals, NULL, err);
    if (!signals)
        return -1;
    announce(f);
    while (!cli_interrupt() && f->fatal.code == PD_OK)
        pd_loop_turn(f->api.loop);
    cli_unwatch_signals(signals);
    return f->fatal.code == PD_OK ? 0 : pd_fail_with(err, &f->fatal);
}

static int run_forward(cli_call *call, pd_error *err)
{
    const forward_settings *settings = call->settings;
    pd_cleanup(forwarder_done)
        forwarder f = {.call = call, .address = settings->bind ? settings->bind : "127.0.0.1"};
    pd_list_init(&f.connections);
    for (char **operand = call->operands + 1; *operand; operand++) {
        listener *l = &f.listeners[f.listener_count++];
        *l = (listener){.forwarder = &f, .fd = -1};
        if (parse_mapping(*operand, &l->ports, err) < 0) {
            call->exit_code = CLI_EXIT_USAGE;
            return -1;
        }
    }
    if (client_open(&f.api, call, err) < 0 || check_sandbox(&f, err) < 0)
        return -1;
    for (size_t i = 0; i < f.listener_count; i++)
        if (start_listening(&f.listeners[i], err) < 0)
            return -1;
    return serve(&f, err);
}

static const cli_option forward_options[] = {
    {"--bind", "ADDRESS", CLI_TEXT, offsetof(forward_settings, bind),
     "Where to listen (default: 127.0.0.1). Whoever reaches it needs no key"},
    {0},
};

const cli_command sandbox_forward_command = {
    .name = "sandbox forward",
    .summary = "Carry TCP connections from this machine to a sandbox's ports",
    .details = "It runs until it is interrupted, or a connection finds the sandbox deleted. LOCAL\n"
               "is the same as PORT by default, and 0 picks a free one.",
    .operands = "SANDBOX [LOCAL:]PORT...",
    .example = "paddock sandbox forward \"$id\" 3000 15432:5432",
    .min_operands = 2,
    .max_operands = 1 + MAX_MAPPINGS,
    .groups = {{forward_options}},
    .settings_size = sizeof(forward_settings),
    .run = run_forward,
};
