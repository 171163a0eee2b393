/* HTTP/1.1, one request at a time. What a client pipelines waits in the socket. */
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/http/syntax1.h"
#include "common/http/transfer.h"

struct http1 {
    pd_http_connection *connection;
    pd_http_reader reader;
    pd_http_transfer *transfer; /* NULL between requests */
    bool modern;                /* HTTP/1.1, not 1.0 */
    bool request_done;
    bool keep_alive;
    bool head_sent;
    bool chunked;
    bool response_done;
    bool half_closed; /* the client stopped sending before it was answered */
};

static void wake(void *user)
{
    struct http1 *http = user;
    pd_task_schedule(&http->connection->step);
}

static bool head_done(const struct http1 *http)
{
    return http->transfer && http->transfer->wire;
}

static bool is_tunnel(const struct http1 *http)
{
    return http->transfer && http->transfer->status == 101;
}

static void begin_request(struct http1 *http)
{
    pd_http_transfer *transfer = http->transfer = pd_http_transfer_new(http->connection, http);
    pd_http_reader_start(&http->reader, HTTP_REQUEST, &transfer->head, &transfer->received,
                         &transfer->request_trailers);
    pd_http_connection_enter(http->connection, PD_HTTP_EXPECTING);
}

static void forget_request(struct http1 *http)
{
    pd_http_transfer_release(http->transfer);
    pd_http_reader_done(&http->reader);
    *http = (struct http1){.connection = http->connection};
}

/* Nothing after a request that was refused can be trusted, so its answer is the last. */
static void stop_reading(struct http1 *http)
{
    http->keep_alive = false;
    http->request_done = true;
}

static void refuse(struct http1 *http, int status, const char *why)
{
    pd_http_transfer_refuse(http->transfer, http->connection, status, why);
    stop_reading(http);
}

static void start_request(struct http1 *http)
{
    llhttp_t *parser = &http->reader.parser;
    pd_http_transfer *transfer = http->transfer;
    bool chunked = parser->flags & F_CHUNKED;
    http->modern = llhttp_get_http_minor(parser) > 0;
    http->keep_alive = http->modern && llhttp_should_keep_alive(parser);
    transfer->exchange.has_body = chunked || parser->content_length > 0;
    transfer->may_switch =
        http->modern && llhttp_get_upgrade(parser) && !transfer->exchange.has_body;
    pd_http_connection_enter(http->connection, PD_HTTP_BUSY);
    if (llhttp_get_http_major(parser) != 1)
        refuse(http, 505, "this server speaks HTTP/1.1 and HTTP/2");
    else if (pd_http_head_has_unknown_coding(&transfer->head))
        refuse(http, 501, "the only Transfer-Encoding here is chunked");
    else if (chunked && !http->modern)
        refuse(http, 400, "HTTP/1.0 has no Transfer-Encoding");
    else if (!pd_http_transfer_start(transfer, http->connection))
        stop_reading(http);
}

static void refuse_malformed(struct http1 *http, const char *fault)
{
    pd_autofree char *text = pd_format("malformed HTTP request: %s", fault);
    if (http->head_sent) {
        pd_http_connection_report(http->connection, 0, text);
        pd_http_connection_enter(http->connection, PD_HTTP_CLOSING);
    } else if (!head_done(http) && pd_http_head_too_large(&http->transfer->head)) {
        pd_http_transfer_start(http->transfer, http->connection);
        stop_reading(http);
    } else {
        forget_request(http);
        http->transfer = pd_http_transfer_new(http->connection, http);
        refuse(http, 400, text);
    }
}

static void end_request(struct http1 *http)
{
    const char *fault = pd_http_transfer_take_trailers(http->transfer);
    if (fault) {
        refuse_malformed(http, fault);
        return;
    }
    http->request_done = true;
    if (!is_tunnel(http))
        pd_stream_end(http->transfer->wire);
}

static void read_request(struct http1 *http)
{
    pd_buffer *input = &http->connection->socket->input;
    bool has_room = head_done(http) ? pd_stream_writable(http->transfer->wire)
                                    : pd_socket_has_room(http->connection->socket);
    if (input->length == 0 || http->request_done || !has_room)
        return;
    if (!http->transfer)
        begin_request(http);

    pd_http_reading event = pd_http_reader_read(&http->reader, input);
    if (event == PD_HTTP_READ_HEAD) {
        start_request(http);
        if (http->request_done)
            return;
        event = pd_http_reader_read(&http->reader, input);
    }
    if (event == PD_HTTP_READ_FAULT) {
        refuse_malformed(http, http->reader.fault);
        return;
    }
    if (http->transfer->received.length > 0) {
        http->transfer->awaits_continue = false;
        pd_stream_send_bytes(http->transfer->wire, &http->transfer->received);
    }
    if (event == PD_HTTP_READ_END)
        end_request(http);
}

/* What is left when the client hangs up is passed on in any case, as nothing more can follow. */
static void read_tunnel(const struct http1 *http)
{
    pd_socket *socket = http->connection->socket;
    if (socket->input.length > 0 && (socket->closed || pd_stream_writable(http->transfer->wire))) {
        pd_buffer bytes = {0};
        pd_buffer_append(&bytes, socket->input.data, socket->input.length);
        pd_buffer_consume(&socket->input, bytes.length);
        pd_stream_send_bytes(http->transfer->wire, &bytes);
    }
    if (socket->closed)
        pd_stream_end(http->transfer->wire);
}

static void write_status(pd_buffer *output, int status)
{
    pd_buffer_printf(output, "HTTP/1.1 %d %s\r\n", status, pd_http_reason_phrase(status));
}

static void inform(void *user, int status, const pd_http_fields *fields)
{
    struct http1 *http = user;
    if (!http->modern)
        return;
    write_status(&http->connection->socket->output, status);
    pd_http_write_fields(&http->connection->socket->output, fields);
}

static void write_head(struct http1 *http, pd_buffer *output)
{
    const pd_http_transfer *transfer = http->transfer;
    http->head_sent = true;
    http->chunked = transfer->remaining < 0 && http->modern && !is_tunnel(http);
    /* A client that is answered instead of told to go on may or may not send its body. */
    if (is_tunnel(http) || (transfer->awaits_continue && !http->request_done) ||
        transfer->server->draining)
        http->keep_alive = false;
    write_status(output, transfer->status);
    if (http->chunked)
        pd_http_write_field(output, "transfer-encoding", "chunked");
    if (!http->keep_alive && !is_tunnel(http))
        pd_http_write_field(output, "connection", "close");
    pd_http_write_fields(output, &transfer->headers);
}

static void write_data(const struct http1 *http, pd_buffer *output)
{
    const pd_buffer *piece = &http->transfer->piece;
    size_t size = PD_MIN(piece->length, 2 * PD_CHUNK_SIZE);
    pd_http_write_data(output, piece->data, size, http->chunked);
    pd_http_transfer_sent(http->transfer, size);
}

static void end_response(struct http1 *http, pd_buffer *output)
{
    if (http->chunked) {
        pd_buffer_append_text(output, "0\r\n");
        pd_http_write_fields(output, &http->transfer->trailers);
    }
    http->response_done = true;
    pd_http_connection_enter(http->connection,
                             http->keep_alive ? PD_HTTP_EXPECTING : PD_HTTP_CLOSING);
    /* With the handler gone, there is room for the rest of the request. */
    wake(http);
}

static void write_response(struct http1 *http)
{
    pd_socket *socket = http->connection->socket;
    if (pd_http_transfer_abandoned(http->transfer)) {
        pd_http_connection_enter(http->connection, PD_HTTP_CLOSING);
        return;
    }
    if (http->transfer->status != 0 && !http->head_sent)
        write_head(http, &socket->output);
    while (http->head_sent && !http->response_done && pd_socket_has_room(socket)) {
        switch (pd_http_transfer_output(http->transfer)) {
        case PD_HTTP_OUTPUT_DATA:
            write_data(http, &socket->output);
            break;
        case PD_HTTP_OUTPUT_END:
            end_response(http, &socket->output);
            return;
        case PD_HTTP_OUTPUT_BROKEN:
            pd_http_connection_enter(http->connection, PD_HTTP_CLOSING);
            return;
        case PD_HTTP_OUTPUT_WAIT:
            return;
        }
    }
}

static void advance(void *state)
{
    struct http1 *http = state;
    const pd_socket *socket = http->connection->socket;
    read_request(http);
    if (http->connection->server->draining && !http->transfer && socket->input.length == 0)
        pd_http_connection_enter(http->connection, PD_HTTP_CLOSING);
    if (is_tunnel(http))
        read_tunnel(http);
    if (socket->closed && !http->head_sent)
        http->half_closed = head_done(http) && !http->keep_alive && !socket->truncated &&
                            (http->request_done || socket->input.length > 0);
    if (head_done(http) && http->connection->phase != PD_HTTP_CLOSING)
        write_response(http);
    if (http->request_done && http->response_done) {
        forget_request(http);
        pd_http_connection_enter(http->connection, PD_HTTP_IDLE);
        wake(http);
    }
}

static void *start(pd_http_connection *connection)
{
    struct http1 *http = pd_new(struct http1);
    http->connection = connection;
    return http;
}

static void stop(void *state)
{
    forget_request(state);
    free(state);
}

/* Simple clients close their sending side after their only request. Any other has given up. */
static bool outlasts_input(const void *state)
{
    const struct http1 *http = state;
    return http->half_closed || is_tunnel(http);
}

const pd_http_protocol pd_http1_protocol = {start, advance, stop, outlasts_input, wake, inform};
