#include "common/http/server.h"

#include <errno.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/http/connection.h"
#include "common/http/tls.h"
#include "common/http/url.h"

enum { ACCEPTS_PER_TURN = 64, ACCEPT_RETRY_MS = 100 };

typedef struct addrinfo address_list;
PD_DEFINE_CLEANUP(address_list, freeaddrinfo)

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static void format_address(const union address *address, char out[INET6_ADDRSTRLEN])
{
    if (address->any.sa_family == AF_INET)
        inet_ntop(AF_INET, &address->v4.sin_addr, out, INET6_ADDRSTRLEN);
    else if (IN6_IS_ADDR_V4MAPPED(&address->v6.sin6_addr))
        inet_ntop(AF_INET, &address->v6.sin6_addr.s6_addr[12], out, INET6_ADDRSTRLEN);
    else
        inet_ntop(AF_INET6, &address->v6.sin6_addr, out, INET6_ADDRSTRLEN);
}

static bool close_first(pd_list *connections)
{
    if (pd_list_empty(connections))
        return false;
    pd_http_connection_free(PD_CONTAINER(connections->next, pd_http_connection, link));
    return true;
}

static void resume_accepting(void *user)
{
    pd_http_server *server = user;
    pd_watch_want(server->watch, true, false);
}

/* The listener stays readable while descriptors are short, so without a pause this would spin. */
static void recover_descriptors(pd_http_server *server)
{
    if (close_first(&server->waiting))
        return;
    pd_watch_want(server->watch, false, false);
    pd_timer_start(server->retry, ACCEPT_RETRY_MS);
}

static void accept_connections(void *user)
{
    pd_http_server *server = user;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        union address address = {0};
        pd_autoclose int fd = accept4(server->listener, &address.any, &(socklen_t){sizeof address},
                                      SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0) {
            /* The kernel reports a shortage even if nobody waits, which only the first try shows.
             */
            if (i == 0 &&
                (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM))
                recover_descriptors(server);
            return;
        }
        if (server->connection_count >= server->options.max_connections &&
            !close_first(&server->waiting))
            continue;
        char peer[INET6_ADDRSTRLEN];
        format_address(&address, peer);
        pd_http_connection_start(server, pd_take_fd(&fd), peer);
    }
}

static int resolve(const char *address, address_list **found, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    char *host;
    int port;
    if (pd_url_parse_authority(address, &arena, &host, &port, err) < 0)
        return -1;
    if (port < 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the address lacks a port, as in 127.0.0.1:8080");
    address_list hints = {.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    int result =
        getaddrinfo(*host ? host : NULL, pd_arena_format(&arena, "%d", port), &hints, found);
    return result == 0 ? 0 : pd_fail(err, PD_INVALID_ARGUMENT, "%s", gai_strerror(result));
}

static int start_listening(pd_http_server *server, const char *address, pd_error *err)
{
    pd_auto(address_list) address_list *found = NULL;
    if (resolve(address, &found, err) < 0)
        return pd_wrap(err, "cannot listen on %s", address);
    int fd = server->listener = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){server->options.shared_port}, sizeof(int)) <
            0 ||
        bind(fd, found->ai_addr, found->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0) {
        if (errno != EADDRINUSE)
            return pd_fail_errno(err, errno, "cannot listen on %s", address);
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "cannot listen on %s: the port is in use; stop the program that has it, or "
                       "choose another port",
                       address);
    }
    server->watch = pd_watch_new(server->loop, fd, accept_connections, server, err);
    return server->watch ? 0 : -1;
}

int pd_http_server_reload_tls(pd_http_server *server, pd_error *err)
{
    const char *cert_file = server->options.cert_file;
    const char *key_file = server->options.key_file;
    if (!cert_file && !key_file)
        return 0;
    if (!cert_file || !key_file)
        return pd_fail(err, PD_INVALID_ARGUMENT, "TLS needs both a certificate and its key");
    SSL_CTX *context = pd_tls_server_context(cert_file, key_file, err);
    if (!context)
        return -1;
    SSL_CTX_free(server->tls);
    server->tls = context;
    return 0;
}

pd_http_server *pd_http_server_new(pd_loop *loop, const pd_http_server_options *options,
                                   pd_error *err)
{
    pd_auto(pd_http_server) pd_http_server *server = pd_new(pd_http_server);
    *server = (pd_http_server){.loop = loop, .options = *options, .listener = -1};
    pd_list_init(&server->busy);
    pd_list_init(&server->waiting);
    pd_list_init(&server->sending);
    server->retry = pd_timer_new(loop, resume_accepting, server);
    if (pd_http_server_reload_tls(server, err) < 0 ||
        (options->address && start_listening(server, options->address, err) < 0))
        return NULL;
    if (options->address)
        resume_accepting(server);
    return pd_take(server);
}

int pd_http_server_port(const pd_http_server *server)
{
    union address address = {0};
    pd_assert(getsockname(server->listener, &address.any, &(socklen_t){sizeof address}) == 0);
    return ntohs(address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port);
}

static void wake_all(pd_list *connections)
{
    PD_LIST_EACH (node, connections)
        pd_task_schedule(&PD_CONTAINER(node, pd_http_connection, link)->step);
}

void pd_http_server_drain(pd_http_server *server)
{
    /* Closing the listener would reset the connections that wait in its queue. */
    if (server->listener >= 0)
        accept_connections(server);
    pd_timer_stop(server->retry);
    pd_watch_free(pd_take(server->watch));
    pd_close(&server->listener);
    server->draining = true;
    wake_all(&server->busy);
    wake_all(&server->waiting);
}

void pd_http_server_free(pd_http_server *server)
{
    if (!server)
        return;
    pd_watch_free(server->watch);
    pd_timer_free(server->retry);
    pd_close(&server->listener);
    while (close_first(&server->busy) || close_first(&server->waiting))
        continue;
    while (server->exchange_count > 0)
        pd_loop_turn(server->loop);
    SSL_CTX_free(server->tls);
    free(server);
}
