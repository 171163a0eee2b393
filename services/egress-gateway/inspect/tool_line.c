#include "services/egress-gateway/inspect/tool_line.h"

#include <stdlib.h>

#include "services/egress-gateway/base/uplink.h"

typedef struct opening {
    sandbox *owner;
    pd_http_attempt *attempt;
    uplink_call *asking;
} opening;

/* The client gives the socket its own callback at once. */
static void ignore(void *user)
{
    (void)user;
}

static void on_opened(void *user, const Paddock__Internal__V1__GatewayToProxy *answer,
                      const pd_error *failure)
{
    static const pd_error no_socket = {PD_UNAVAILABLE, .message = "the proxy has too many sockets"};
    pd_autofree opening *pending = user;
    int fd = answer ? uplink_take_socket(pending->owner->gateway) : -1;
    if (fd < 0) {
        pd_http_not_connected(pending->attempt, failure ? failure : &no_socket);
        return;
    }
    pd_socket *socket = pd_socket_new(pending->owner->loop, fd, NULL, ignore, NULL);
    pd_socket_read_to_end(socket);
    pd_http_connected(pending->attempt, socket, false, 0);
}

static void *open_line(void *user, pd_http_attempt *attempt, bool http2)
{
    (void)http2;
    opening *pending = pd_new(opening);
    *pending = (opening){user, attempt};
    Paddock__Internal__V1__ProxyToGateway__OpenTools open =
        PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__OPEN_TOOLS__INIT;
    Paddock__Internal__V1__ProxyToGateway question = PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__INIT;
    open.sandbox_id = (char *)pending->owner->id;
    question.kind_case = PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__KIND_OPEN_TOOLS;
    question.open_tools = &open;
    pending->asking = uplink_ask(pending->owner->gateway, &question, on_opened, pending);
    return pending;
}

static void cancel_line(void *user)
{
    pd_autofree opening *pending = user;
    uplink_cancel(pending->asking);
}

void tool_line_use(pd_http_client_options *options, sandbox *owner)
{
    options->secure = options->http2 = false;
    options->connect = open_line;
    options->cancel = cancel_line;
    options->user = owner;
}
