#include "common/port/tunnel.h"

#include <stdlib.h>

#include "common/message/message.h"
#include "common/stream/pump.h"

typedef Paddock__V1__ConnectPortResponse response_message;

struct tunnel {
    pd_stream *bytes;
    enum { CONNECTING, OPEN, ENDED } state;
};

static int wrap(void *user, pd_buffer *message, pd_error *err)
{
    (void)user;
    (void)err;
    pd_autobuffer pd_buffer bytes = pd_buffer_take(message);
    Paddock__V1__ConnectPortRequest request = PADDOCK__V1__CONNECT_PORT_REQUEST__INIT;
    request.data = (ProtobufCBinaryData){bytes.length, bytes.data};
    pd_message_encode(&request.base, message);
    return 0;
}

static bool is_in_order(const struct tunnel *tunnel, const response_message *response)
{
    switch (response->event_case) {
    case PADDOCK__V1__CONNECT_PORT_RESPONSE__EVENT_CONNECTED:
        return tunnel->state == CONNECTING;
    case PADDOCK__V1__CONNECT_PORT_RESPONSE__EVENT_DATA:
        return tunnel->state == OPEN && response->data.len <= PD_CHUNK_SIZE;
    case PADDOCK__V1__CONNECT_PORT_RESPONSE__EVENT_ENDED:
        return tunnel->state == OPEN;
    default:
        return false;
    }
}

static int unwrap(void *user, pd_buffer *message, pd_error *err)
{
    struct tunnel *tunnel = user;
    pd_autoarena pd_arena arena = {0};
    response_message *response;
    if (pd_message_decode(&paddock__v1__connect_port_response__descriptor, message->data,
                          message->length, &arena, &response, NULL) < 0 ||
        !is_in_order(tunnel, response))
        return pd_fail(err, PD_INTERNAL, "the sandbox broke the rules of a connection to a port");
    if (response->event_case == PADDOCK__V1__CONNECT_PORT_RESPONSE__EVENT_ENDED) {
        tunnel->state = ENDED;
        pd_stream_end(tunnel->bytes);
        return 0;
    }
    pd_buffer_truncate(message, 0);
    if (tunnel->state == OPEN)
        pd_buffer_append(message, response->data.data, response->data.len);
    tunnel->state = OPEN;
    pd_stream_send_bytes(tunnel->bytes, message);
    return 0;
}

static void finished(void *user, pd_error *status)
{
    struct tunnel *tunnel = user;
    if (status->code == PD_OK && tunnel->state != ENDED)
        pd_error_set(status, PD_ABORTED, "", "the connection to the port was broken off");
    free(tunnel);
}

pd_stream *pd_tunnel_open(pd_stream *call, const Paddock__V1__ConnectPortRequest *first)
{
    struct tunnel *tunnel = pd_new(struct tunnel);
    pd_stream *client;
    pd_stream_pair(pd_stream_loop(call), &client, &tunnel->bytes);
    pd_stream_send(call, &first->base);
    pd_pump(tunnel->bytes, call,
            &(pd_pump_hooks){.request = wrap,
                             .response = unwrap,
                             .response_sends = true,
                             .finished = finished,
                             .user = tunnel});
    return client;
}
