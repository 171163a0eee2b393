#include "services/egress-gateway/proxy/dns_stream.h"

#include <stdlib.h>

#include "services/egress-gateway/base/meters.h"
#include "services/egress-gateway/proxy/dns_answer.h"
#include "services/egress-gateway/proxy/reader.h"

/* Longer than a lookup can take. */
enum { IDLE_MS = 30000, MAX_QUERY = 4096 };

typedef struct dns_stream {
    passage open;
    guest *from;
    pd_socket *socket;
    dns_answer *answering;
    pd_timer *idle;
    pd_timer *rest;
    bool resting; /* the sandbox asks faster than it may */
} dns_stream;

static void destroy(void *user)
{
    dns_stream *stream = user;
    dns_answer_cancel(stream->answering);
    pd_socket_free(stream->socket);
    pd_timer_free(stream->idle);
    pd_timer_free(stream->rest);
    pd_list_remove(&stream->open.link);
    free(stream);
}

static void step(void *user);

static void answered(void *user, const pd_buffer *reply)
{
    dns_stream *stream = user;
    stream->answering = NULL;
    if (reply->length > 0) {
        pd_buffer_append(&stream->socket->output, &(uint16_t){htons((uint16_t)reply->length)}, 2);
        pd_buffer_append(&stream->socket->output, reply->data, reply->length);
    }
    step(stream);
}

static void take_query(dns_stream *stream, reader query)
{
    stream->answering =
        dns_answer_start(stream->from, query.data, query.left, UINT16_MAX, answered, stream);
    pd_buffer_consume(&stream->socket->input, 2 + query.left);
    pd_timer_start(stream->idle, IDLE_MS);
    int64_t rest_ms = meters_count_opening(stream->from->self.meters, METER_GUEST, 1);
    stream->resting = rest_ms > 0;
    if (stream->resting)
        pd_timer_start(stream->rest, rest_ms);
}

static void step(void *user)
{
    dns_stream *stream = user;
    pd_socket *socket = stream->socket;
    pd_socket_flush(socket);
    reader input = {socket->input.data, socket->input.length};
    size_t size = read_number(&input, 2);
    reader query = read_bytes(&input, size);
    bool finished = socket->closed && query.overrun && !stream->answering;
    if (socket->failed || size > MAX_QUERY || (finished && pd_socket_is_flushed(socket))) {
        destroy(stream);
    } else if (!query.overrun && !stream->answering && !stream->resting &&
               pd_socket_has_room(socket)) {
        take_query(stream, query);
        pd_socket_flush(socket);
    }
}

static void wake(void *user)
{
    dns_stream *stream = user;
    stream->resting = false;
    step(stream);
}

static void cut(passage *open, const char *cause)
{
    (void)cause;
    destroy(PD_CONTAINER(open, dns_stream, open));
}

void dns_stream_start(guest *from, pd_socket *socket)
{
    dns_stream *stream = pd_new(dns_stream);
    *stream = (dns_stream){.open.cut = cut, .from = from, .socket = socket};
    stream->idle = pd_timer_new(from->self.loop, destroy, stream);
    stream->rest = pd_timer_new(from->self.loop, wake, stream);
    pd_timer_start(stream->idle, IDLE_MS);
    pd_list_append(&from->passages, &stream->open.link);
    pd_socket_set_callback(socket, step, stream);
}
