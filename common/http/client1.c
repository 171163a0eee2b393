/* A client's connection that speaks HTTP/1.1: one request at a time, whose response may begin
 * while its body is still being sent. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "common/base/text.h"
#include "common/http/line.h"
#include "common/http/syntax1.h"

struct client1 {
    pd_http_trip *trip; /* NULL between requests */
    pd_http_reader reader;
    uint64_t sent_before; /* the socket's count when the request began */
    bool chunked;
    bool request_done;
    bool response_done;
    bool keep_alive;
};

static bool has_room(const pd_http_line *line)
{
    return line->trip_count == 0;
}

/* With a capital for each word of the name. Case means nothing in HTTP, but small servers and
 * scripts often look for that spelling alone. */
static void write_header(pd_buffer *output, const pd_http_header *header)
{
    pd_autofree char *name = pd_strdup(header->name);
    for (char *at = name; *at; at++)
        if (at == name || at[-1] == '-')
            *at = (char)toupper((unsigned char)*at);
    pd_http_write_field(output, name, header->value);
}

/* HTTP/2 may split the Cookie header, which HTTP/1.1 may not. */
static void write_headers(pd_buffer *output, const pd_http_header *headers)
{
    for (const pd_http_header *header = headers; header->name; header++)
        if (!pd_text_equal(header->name, "cookie"))
            write_header(output, header);
    size_t cookies = 0;
    for (const pd_http_header *header = headers; header->name; header++)
        if (pd_text_equal(header->name, "cookie"))
            pd_buffer_printf(output, "%s%s", cookies++ ? "; " : "Cookie: ", header->value);
    if (cookies > 0)
        pd_buffer_append_text(output, "\r\n");
}

static void write_head(const struct client1 *http, pd_buffer *output)
{
    const pd_http_request *request = http->trip->request;
    int64_t length = pd_http_trip_length(http->trip);
    pd_buffer_printf(output, "%s %s HTTP/1.1\r\nHost: %s\r\n", request->method, request->target,
                     request->authority);
    write_headers(output, request->headers);
    if (length >= 0)
        pd_buffer_printf(output, "Content-Length: %" PRId64 "\r\n", length);
    if (http->chunked)
        pd_http_write_field(output, "Transfer-Encoding", "chunked");
    if (request->upgrade) {
        pd_http_write_field(output, "Upgrade", request->upgrade);
        pd_http_write_field(output, "Connection", "Upgrade");
    } else if (!http->keep_alive) {
        pd_http_write_field(output, "Connection", "close");
    } else if (request->takes_trailers) {
        pd_http_write_field(output, "TE", "trailers");
        pd_http_write_field(output, "Connection", "TE");
    }
    pd_buffer_append_text(output, "\r\n");
}

static void expect_response(struct client1 *http)
{
    pd_http_trip *trip = http->trip;
    pd_http_reader_start(&http->reader, HTTP_RESPONSE, &trip->head, &trip->received,
                         &trip->trailers);
}

static void begin(pd_http_line *line, pd_http_trip *trip)
{
    struct client1 *http = line->state;
    const pd_http_request *request = trip->request;
    *http = (struct client1){
        .trip = trip,
        .sent_before = line->socket->sent,
        .chunked = request->has_body && request->content_length < 0,
        .request_done = !request->has_body,
        /* A server that expects no body may take it for the next request. */
        .keep_alive = !request->has_body || pd_http_trip_usually_has_body(trip),
    };
    expect_response(http);
    write_head(http, &line->socket->output);
}

static void forget(pd_http_line *line, pd_http_trip *trip)
{
    struct client1 *http = line->state;
    (void)trip;
    line->spent |= !(http->request_done && http->response_done && http->keep_alive);
    pd_http_reader_done(&http->reader);
    http->trip = NULL;
}

static bool is_tunnel(const struct client1 *http)
{
    return http->trip->call.status == 101;
}

static void end_request(struct client1 *http, pd_socket *socket)
{
    http->request_done = true;
    if (is_tunnel(http))
        pd_socket_end(socket);
    if (!http->chunked)
        return;
    pd_buffer_append_text(&socket->output, "0\r\n");
    pd_http_write_fields(&socket->output, &http->trip->request_trailers);
}

static int write_body(struct client1 *http, pd_socket *socket, pd_error *err)
{
    pd_http_trip *trip = http->trip;
    while (!http->request_done && pd_socket_has_room(socket)) {
        pd_http_upload next = pd_http_trip_upload(trip, err);
        if (next == PD_HTTP_UPLOAD_WAIT)
            break;
        if (next == PD_HTTP_UPLOAD_BROKEN)
            return -1;
        if (next == PD_HTTP_UPLOAD_END) {
            end_request(http, socket);
            break;
        }
        size_t size = PD_MIN(trip->piece.length, 2 * PD_CHUNK_SIZE);
        pd_http_write_data(&socket->output, trip->piece.data, size, http->chunked);
        pd_http_trip_sent(trip, size);
    }
    return 0;
}

/* Which responses have no body is decided here: llhttp 8 believes the Content-Length of a 304. */
static int take_head(struct client1 *http, pd_error *err)
{
    pd_http_trip *trip = http->trip;
    llhttp_t *parser = &http->reader.parser;
    int status = llhttp_get_status_code(parser);
    bool modern = llhttp_get_http_minor(parser) > 0;
    if (llhttp_get_http_major(parser) != 1 || (!modern && (parser->flags & F_TRANSFER_ENCODING)))
        return pd_http_trip_fail_malformed("it is not the version of HTTP that it names", err);
    if (pd_http_trip_take_head(trip, status, err) < 0)
        return -1;
    if (trip->call.status == 0) {
        expect_response(http);
        return 0;
    }
    http->response_done =
        status == 204 || status == 304 || pd_text_equal(trip->request->method, "HEAD");
    http->keep_alive &= modern && status != 101 && !(parser->flags & F_CONNECTION_CLOSE) &&
                        (http->response_done || !llhttp_message_needs_eof(parser));
    if (status == 101)
        http->request_done = false;
    return 0;
}

static int read_message(struct client1 *http, pd_buffer *input, pd_error *err)
{
    pd_http_reading event;
    while ((event = pd_http_reader_read(&http->reader, input)) == PD_HTTP_READ_HEAD) {
        if (take_head(http, err) < 0)
            return -1;
        if (http->response_done || is_tunnel(http))
            return 0;
    }
    if (event == PD_HTTP_READ_FAULT)
        return pd_http_trip_fail_malformed(http->reader.fault, err);
    http->response_done = event == PD_HTTP_READ_END;
    return http->response_done ? pd_http_trip_take_trailers(http->trip, err) : 0;
}

/* Once the socket has closed there is little input left, and it is read whatever the caller does.
 */
static int read_response(struct client1 *http, pd_socket *socket, pd_error *err)
{
    pd_http_trip *trip = http->trip;
    if (socket->input.length == 0 || !(socket->closed || pd_stream_writable(trip->wire)))
        return 0;
    pd_http_trip_answered(trip);
    if (!is_tunnel(http) && read_message(http, &socket->input, err) < 0)
        return -1;
    if (is_tunnel(http)) {
        pd_buffer_append(&trip->received, socket->input.data, socket->input.length);
        pd_buffer_consume(&socket->input, socket->input.length);
    }
    pd_http_trip_deliver(trip);
    return 0;
}

/* So many servers close TLS without its last message that no client takes that for a failure. */
static void handle_close(pd_http_line *line, const struct client1 *http)
{
    pd_http_trip *trip = http->trip;
    bool ends_with_connection = trip->call.status != 0 &&
                                (is_tunnel(http) || llhttp_message_needs_eof(&http->reader.parser));
    if (ends_with_connection && !line->socket->failed) {
        pd_http_line_finish(trip, NULL);
        return;
    }
    pd_error cause;
    pd_http_line_explain_loss(line, trip, &cause);
    pd_http_line_lose(trip, line->socket->sent == http->sent_before, &cause);
}

static void advance(pd_http_line *line)
{
    struct client1 *http = line->state;
    pd_socket *socket = line->socket;
    pd_error err;
    if (http->trip) {
        if (read_response(http, socket, &err) < 0 || write_body(http, socket, &err) < 0)
            pd_http_line_finish(http->trip, &err);
        else if (http->response_done)
            pd_http_line_finish(http->trip, NULL);
        else if (socket->closed)
            handle_close(line, http);
    }
    /* What a server says unasked is a farewell, or would be taken for the next response. */
    line->spent |= !http->trip && (socket->closed || socket->input.length > 0);
}

static void *start(pd_http_line *line)
{
    (void)line;
    return pd_new(struct client1);
}

static void stop(pd_http_line *line)
{
    free(line->state);
}

const pd_http_line_protocol pd_http1_line_protocol = {
    .start = start,
    .has_room = has_room,
    .begin = begin,
    .forget = forget,
    .advance = advance,
    .stop = stop,
};
