/* A ConnectPort call is one side of a tunnel (common/port/tunnel.h). At the other is a TCP
 * connection or an SSH server. */
#include "services/guest-agent/port/service.h"

#include <stdlib.h>

#include "common/base/reason.h"
#include "common/port/settings.h"
#include "services/guest-agent/port/dial.h"
#include "services/guest-agent/port/sshd.h"

typedef Paddock__V1__ConnectPortRequest ConnectPortRequest;
typedef Paddock__V1__ConnectPortResponse ConnectPortResponse;

struct connection {
    struct call *call;
    pd_stream *tunnel;
    bool connected;
    bool server_ended;
};

static void send_data(struct connection *connection, const ConnectPortRequest *request)
{
    pd_buffer piece = {0};
    if (request->data.len == 0)
        return;
    pd_buffer_append(&piece, request->data.data, request->data.len);
    pd_stream_send_bytes(connection->tunnel, &piece);
}

static void pass_requests(struct connection *connection)
{
    struct call *call = connection->call;
    while (pd_stream_may_relay(call->stream, connection->tunnel)) {
        pd_autoarena pd_arena arena = {0};
        ConnectPortRequest *request;
        pd_stream_event event =
            pd_stream_receive(call->stream, call->route->method->request, &arena, &request);
        if (event == PD_STREAM_END)
            pd_stream_end(connection->tunnel);
        if (event != PD_STREAM_MESSAGE)
            return;
        send_data(connection, request);
    }
}

static void report_piece(struct connection *connection, const pd_buffer *piece)
{
    ConnectPortResponse response = PADDOCK__V1__CONNECT_PORT_RESPONSE__INIT;
    Paddock__V1__ConnectPortResponse__Connected connected =
        PADDOCK__V1__CONNECT_PORT_RESPONSE__CONNECTED__INIT;
    if (connection->connected) {
        response.event_case = PADDOCK__V1__CONNECT_PORT_RESPONSE__EVENT_DATA;
        response.data = (ProtobufCBinaryData){piece->length, piece->data};
    } else {
        response.event_case = PADDOCK__V1__CONNECT_PORT_RESPONSE__EVENT_CONNECTED;
        response.connected = &connected;
    }
    connection->connected = true;
    pd_stream_send(connection->call->stream, &response.base);
}

static void report_end(struct connection *connection)
{
    ConnectPortResponse response = PADDOCK__V1__CONNECT_PORT_RESPONSE__INIT;
    Paddock__V1__ConnectPortResponse__Ended ended = PADDOCK__V1__CONNECT_PORT_RESPONSE__ENDED__INIT;
    response.event_case = PADDOCK__V1__CONNECT_PORT_RESPONSE__EVENT_ENDED;
    response.ended = &ended;
    if (!connection->server_ended)
        pd_stream_send(connection->call->stream, &response.base);
    connection->server_ended = true;
}

/* Returns the server's status, once all that came before it has been passed on. */
static const pd_error *pass_responses(struct connection *connection)
{
    while (pd_stream_may_relay(connection->tunnel, connection->call->stream)) {
        pd_autobuffer pd_buffer piece = {0};
        pd_stream_event event = pd_stream_receive_bytes(connection->tunnel, &piece);
        const pd_error *status = pd_stream_status(connection->tunnel);
        if (event == PD_STREAM_END || (event == PD_STREAM_CLOSED && status->code == PD_OK))
            report_end(connection);
        if (event != PD_STREAM_MESSAGE)
            return status;
        report_piece(connection, &piece);
    }
    return NULL;
}

static void advance(void *user)
{
    struct connection *connection = user;
    struct call *call = connection->call;
    if (!pd_stream_status(call->stream))
        pass_requests(connection);
    const pd_error *status = pd_stream_status(call->stream);
    if (!status && !(status = pass_responses(connection)))
        return;
    call->agent->port_connections--;
    call_finish(call, status);
    pd_stream_cancel(connection->tunnel);
    free(connection);
}

static int check_request(const struct call *call, pd_error *err)
{
    const ConnectPortRequest *request = call->request;
    if (call->agent->port_connections >= MAX_PORT_CONNECTIONS)
        return pd_fail_reason(err, PD_RESOURCE_EXHAUSTED, PD_REASON_RATE_LIMITED,
                              "the sandbox has %d connections to its ports, which is the limit",
                              MAX_PORT_CONNECTIONS);
    if (request->server_case == PADDOCK__V1__CONNECT_PORT_REQUEST__SERVER_SSH)
        return 0;
    if (request->server_case != PADDOCK__V1__CONNECT_PORT_REQUEST__SERVER_PORT)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the first message must have `port` or `ssh`");
    return pd_port_check(request->port, err);
}

void serve_connect_port(struct call *call)
{
    const ConnectPortRequest *request = call->request;
    pd_error err;
    if (check_request(call, &err) < 0) {
        call_finish(call, &err);
        return;
    }
    struct connection *connection = pd_new(struct connection);
    connection->call = call;
    connection->tunnel = request->server_case == PADDOCK__V1__CONNECT_PORT_REQUEST__SERVER_SSH
                             ? sshd_serve(call->agent, request->ssh)
                             : dial_port(call->agent->loop, (uint16_t)request->port);
    call->agent->port_connections++;
    send_data(connection, request);
    pd_stream_watch(connection->tunnel, advance, connection);
    pd_stream_watch(call->stream, advance, connection);
}
