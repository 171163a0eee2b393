/* One running proxy, as the gateway holds it: by its link, its output and its leash. */
#pragma once

#include "common/loop/loop.h"
#include "paddock/internal/v1/proxy.pb-c.h"

typedef struct proxy_process proxy_process;

typedef Paddock__Internal__V1__GatewayToProxy to_proxy;
typedef Paddock__Internal__V1__ProxyToGateway from_proxy;

typedef struct proxy_handlers {
    void (*received)(void *user, const from_proxy *message);
    /* It no longer runs, and its sockets are closed. `how` is NULL if it was dismissed and left in
     * good order. Free it. */
    void (*ended)(void *user, const char *how);
} proxy_handlers;

/* What it prints is logged, within limits, with `tenant_id`. That and `handlers` must outlast it.
 */
proxy_process *proxy_process_start(pd_loop *loop, int spawner_socket, const char *tenant_id,
                                   const proxy_handlers *handlers, void *user, pd_error *err);
/* Has it killed if it still runs. Accepts NULL. */
void proxy_process_free(proxy_process *self);

/* False once it is on its way out. Messages then go nowhere. */
bool proxy_process_listens(const proxy_process *self);
void proxy_process_send(proxy_process *self, const to_proxy *message, const int *fds,
                        size_t fd_count);

/* Closes its link, and kills it if it does not then exit. */
void proxy_process_dismiss(proxy_process *self);
void proxy_process_kill(proxy_process *self);
