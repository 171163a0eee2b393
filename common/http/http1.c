/* HTTP/1.1, one request at a time. What a client pipelines waits in the socket. */
#include <llhttp.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/http/transfer.h"

struct http1 {
    pd_http_connection *connection;
    llhttp_t parser;
    pd_http_transfer *transfer; /* NULL between requests */
    pd_buffer name;             /* of the header that is being read */
    pd_buffer value;
    bool request_done;
    bool keep_alive;
    bool head_sent;
    bool chunked;
    bool response_done;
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

static int on_message_begin(llhttp_t *parser)
{
    struct http1 *http = parser->data;
    http->transfer = pd_http_transfer_new(http->connection, wake, http);
    pd_http_connection_enter(http->connection, PD_HTTP_EXPECTING);
    return 0;
}

static void end_field(struct http1 *http)
{
    pd_http_transfer_add(http->transfer, pd_buffer_text(&http->name), http->name.length,
                         pd_buffer_text(&http->value), http->value.length);
    pd_buffer_truncate(&http->name, 0);
    pd_buffer_truncate(&http->value, 0);
}

/* Trailers come here too, and are dropped. A head that is too large stops the parser. */
static int add_to_field(struct http1 *http, pd_buffer *part, const char *at, size_t length)
{
    if (head_done(http))
        return 0;
    pd_buffer_append(part, at, length);
    if (http->transfer->head_size + http->name.length + http->value.length <= PD_HTTP_MAX_HEAD_SIZE)
        return 0;
    end_field(http);
    return -1;
}

static int on_name(llhttp_t *parser, const char *at, size_t length)
{
    struct http1 *http = parser->data;
    return add_to_field(http, &http->name, at, length);
}

static int on_value(llhttp_t *parser, const char *at, size_t length)
{
    struct http1 *http = parser->data;
    return add_to_field(http, &http->value, at, length);
}

static int on_value_complete(llhttp_t *parser)
{
    struct http1 *http = parser->data;
    if (!head_done(http))
        end_field(http);
    return 0;
}

static int on_url_complete(llhttp_t *parser)
{
    struct http1 *http = parser->data;
    http->transfer->exchange.method = llhttp_method_name(llhttp_get_method(parser));
    pd_buffer_append_text(&http->name, ":path");
    end_field(http);
    return 0;
}

/* Whether the body comes in a coding that this server would pass on undecoded. */
static bool has_unknown_coding(const pd_http_transfer *transfer)
{
    for (size_t i = 0; i < pd_http_fields_count(&transfer->request_headers); i++) {
        const pd_http_header *header = &pd_http_fields_items(&transfer->request_headers)[i];
        if (pd_text_equal(header->name, "transfer-encoding") &&
            strcasecmp(header->value, "chunked") != 0)
            return true;
    }
    return false;
}

static int on_headers_complete(llhttp_t *parser)
{
    struct http1 *http = parser->data;
    pd_http_transfer *transfer = http->transfer;
    pd_http_connection_enter(http->connection, PD_HTTP_BUSY);
    if (llhttp_get_http_major(parser) != 1) {
        pd_http_transfer_refuse(transfer, 505, "this server speaks HTTP/1.1 and HTTP/2");
        return 0;
    }
    if (has_unknown_coding(transfer)) {
        pd_http_transfer_refuse(transfer, 501, "the only Transfer-Encoding here is chunked");
        return 0;
    }
    bool modern = llhttp_get_http_minor(parser) > 0;
    http->keep_alive = modern && llhttp_should_keep_alive(parser);
    pd_http_transfer_start(transfer);
    if (!modern || !pd_http_transfer_expects_continue(transfer))
        return 0;
    /* A client that is answered instead may or may not send its body, so nothing can follow it. */
    if (transfer->exchange.body)
        pd_buffer_append_text(&http->connection->socket->output, "HTTP/1.1 100 Continue\r\n\r\n");
    else
        http->keep_alive = false;
    return 0;
}

static int on_body(llhttp_t *parser, const char *at, size_t length)
{
    struct http1 *http = parser->data;
    pd_buffer_append(&http->transfer->received, at, length);
    return 0;
}

static int on_message_complete(llhttp_t *parser)
{
    struct http1 *http = parser->data;
    http->request_done = true;
    return HPE_PAUSED;
}

static void expect_request(struct http1 *http)
{
    static const llhttp_settings_t settings = {
        .on_message_begin = on_message_begin,
        .on_url = on_value,
        .on_url_complete = on_url_complete,
        .on_header_field = on_name,
        .on_header_value = on_value,
        .on_header_value_complete = on_value_complete,
        .on_headers_complete = on_headers_complete,
        .on_body = on_body,
        .on_message_complete = on_message_complete,
    };
    llhttp_init(&http->parser, HTTP_REQUEST, &settings);
    http->parser.data = http;
}

static void forget_request(struct http1 *http)
{
    pd_http_transfer_release(http->transfer);
    pd_buffer_done(&http->name);
    pd_buffer_done(&http->value);
    *http = (struct http1){.connection = http->connection};
}

/* Nothing after a malformed request can be trusted, so its answer is the connection's last. */
static void refuse_malformed(struct http1 *http)
{
    if (http->head_sent) {
        pd_http_connection_enter(http->connection, PD_HTTP_CLOSING);
        return;
    }
    if (http->transfer && !head_done(http) && http->transfer->head_size > PD_HTTP_MAX_HEAD_SIZE) {
        pd_http_transfer_start(http->transfer);
    } else {
        pd_autofree char *text =
            pd_format("malformed HTTP request: %s", llhttp_get_error_reason(&http->parser));
        forget_request(http);
        http->transfer = pd_http_transfer_new(http->connection, wake, http);
        pd_http_transfer_refuse(http->transfer, 400, text);
    }
    http->request_done = true;
}

static void read_request(struct http1 *http)
{
    pd_buffer *input = &http->connection->socket->input;
    bool has_room = head_done(http) ? pd_stream_writable(http->transfer->wire)
                                    : pd_socket_has_room(http->connection->socket);
    if (input->length == 0 || http->request_done || !has_room)
        return;

    const char *data = (const char *)input->data;
    llhttp_errno_t result = llhttp_execute(&http->parser, data, input->length);
    if (result != HPE_OK && result != HPE_PAUSED) {
        refuse_malformed(http);
        return;
    }
    pd_buffer_consume(input, result == HPE_OK
                                 ? input->length
                                 : (size_t)(llhttp_get_error_pos(&http->parser) - data));
    if (head_done(http) && http->transfer->received.length > 0)
        pd_stream_send_bytes(http->transfer->wire, &http->transfer->received);
    if (http->request_done)
        pd_stream_end(http->transfer->wire);
}

static void write_fields(pd_buffer *output, const pd_http_fields *fields)
{
    const pd_http_header *items = pd_http_fields_items(fields);
    for (size_t i = 0; i < pd_http_fields_count(fields); i++)
        pd_buffer_printf(output, "%s: %s\r\n", items[i].name, items[i].value);
    pd_buffer_append_text(output, "\r\n");
}

static void write_head(struct http1 *http, pd_buffer *output)
{
    const pd_http_transfer *transfer = http->transfer;
    http->head_sent = true;
    http->chunked = transfer->remaining < 0 && llhttp_get_http_minor(&http->parser) > 0;
    /* The reason phrase is optional, and the space before it is not. */
    pd_buffer_printf(output, "HTTP/1.1 %d \r\n", transfer->status);
    if (http->chunked)
        pd_buffer_append_text(output, "transfer-encoding: chunked\r\n");
    if (!http->keep_alive)
        pd_buffer_append_text(output, "connection: close\r\n");
    write_fields(output, &transfer->headers);
}

static void write_data(const struct http1 *http, pd_buffer *output)
{
    const pd_buffer *piece = &http->transfer->piece;
    size_t size = PD_MIN(piece->length, 2 * PD_CHUNK_SIZE);
    if (http->chunked)
        pd_buffer_printf(output, "%zx\r\n", size);
    pd_buffer_append(output, piece->data, size);
    if (http->chunked)
        pd_buffer_append_text(output, "\r\n");
    pd_http_transfer_sent(http->transfer, size);
}

static void end_response(struct http1 *http, pd_buffer *output)
{
    if (http->chunked) {
        pd_buffer_append_text(output, "0\r\n");
        write_fields(output, &http->transfer->trailers);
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
    read_request(http);
    if (head_done(http) && http->connection->phase != PD_HTTP_CLOSING)
        write_response(http);
    if (http->request_done && http->response_done) {
        forget_request(http);
        expect_request(http);
        pd_http_connection_enter(http->connection, PD_HTTP_IDLE);
        wake(http);
    }
}

static void *start(pd_http_connection *connection)
{
    struct http1 *http = pd_new(struct http1);
    http->connection = connection;
    expect_request(http);
    return http;
}

static void stop(void *state)
{
    forget_request(state);
    free(state);
}

const pd_http_protocol pd_http1_protocol = {start, advance, stop};
