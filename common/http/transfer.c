#include "common/http/transfer.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"

pd_http_transfer *pd_http_transfer_new(pd_http_connection *connection, void *user)
{
    pd_http_server *server = connection->server;
    pd_http_transfer *transfer = pd_new(pd_http_transfer);
    *transfer =
        (pd_http_transfer){.server = server, .protocol = connection->protocol, .user = user};
    pd_http_exchange *exchange = &transfer->exchange;
    exchange->peer = pd_arena_strdup(&exchange->arena, connection->peer);
    exchange->http2 = connection->protocol == &pd_http2_protocol;
    exchange->secure = connection->secure;
    exchange->content_length = -1;
    transfer->head = (pd_http_head){&exchange->arena, PD_HTTP_MAX_HEAD_SIZE, PD_HTTP_MAX_HEADERS};
    transfer->request_trailers = transfer->head;
    pd_list_init(&transfer->sending);
    return transfer;
}

static void free_if_unused(pd_http_transfer *transfer)
{
    if (transfer->wire || transfer->exchange.body)
        return;
    pd_http_head_done(&transfer->head);
    pd_http_head_done(&transfer->request_trailers);
    pd_buffer_done(&transfer->received);
    pd_buffer_done(&transfer->headers);
    pd_buffer_done(&transfer->trailers);
    pd_arena_done(&transfer->exchange.arena);
    free(transfer);
}

static void count_unsent(pd_http_transfer *transfer)
{
    pd_http_server *server = transfer->server;
    size_t size = transfer->wire ? transfer->piece.capacity + pd_stream_unread(transfer->wire) : 0;
    server->unsent = server->unsent - transfer->unsent + size;
    transfer->unsent = size;
    if (size == 0)
        pd_list_remove(&transfer->sending);
    else if (pd_list_empty(&transfer->sending))
        pd_list_append(&server->sending, &transfer->sending);
}

static void on_wire(void *user)
{
    pd_http_transfer *transfer = user;
    pd_http_server *server = transfer->server;
    count_unsent(transfer);
    while (server->unsent > server->options.max_unsent)
        pd_http_transfer_cut_off(PD_CONTAINER(server->sending.next, pd_http_transfer, sending),
                                 "the client has stopped reading, and the server needs the memory");
    transfer->protocol->wake(transfer->user);
}

void pd_http_transfer_wake(pd_http_transfer *transfer)
{
    if (transfer->wire)
        pd_stream_watch(transfer->wire, on_wire, transfer);
}

/* The memory goes at once, because the connection may be unable to say a word for a long time. */
void pd_http_transfer_cut_off(pd_http_transfer *transfer, const char *why)
{
    if (!transfer->wire)
        return;
    pd_error status;
    pd_error_set(&status, PD_CANCELLED, "", "%s", why);
    pd_stream_close(transfer->wire, &status);
    transfer->wire = pd_stream_failed(transfer->server->loop, &status);
    transfer->cut_off = true;
    pd_buffer_done(&transfer->piece);
    count_unsent(transfer);
    pd_http_transfer_wake(transfer);
}

void pd_http_transfer_release(pd_http_transfer *transfer)
{
    static const pd_error gone = {.code = PD_CANCELLED, .message = "the client has gone"};
    if (!transfer)
        return;
    pd_stream_close(pd_take(transfer->wire), &gone);
    pd_buffer_done(&transfer->piece);
    count_unsent(transfer);
    free_if_unused(transfer);
}

void pd_http_transfer_close(pd_http_transfer *transfer, const pd_error *status)
{
    pd_http_gathered(&transfer->exchange);
    pd_stream_close(pd_take(transfer->exchange.body), status);
    transfer->server->exchange_count--;
    free_if_unused(transfer);
}

static void open_body(pd_http_transfer *transfer)
{
    pd_stream_pair(transfer->server->loop, &transfer->wire, &transfer->exchange.body);
    pd_http_transfer_wake(transfer);
    transfer->server->exchange_count++;
}

void pd_http_transfer_refuse(pd_http_transfer *transfer, pd_http_connection *connection, int status,
                             const char *text)
{
    pd_http_connection_report(connection, status, text);
    open_body(transfer);
    const char *line = pd_arena_format(&transfer->exchange.arena, "%s\n", text);
    pd_http_reply(&transfer->exchange, status, "text/plain; charset=utf-8", line, strlen(line));
}

/* The target is a path, or a whole URL. */
static bool split_target(pd_http_exchange *exchange, const char *target)
{
    if (strncasecmp(target, "http://", 7) == 0 || strncasecmp(target, "https://", 8) == 0) {
        const char *authority = strchr(target, '/') + 2;
        target = authority + strcspn(authority, "/?");
        exchange->authority = pd_arena_copy(&exchange->arena, authority, target - authority);
    } else if (*target != '/') {
        return false;
    }
    size_t length = strcspn(target, "?");
    exchange->path = length ? pd_arena_copy(&exchange->arena, target, length) : "/";
    exchange->query = target[length] ? target + length + 1 : "";
    return true;
}

/* A request can name its host in three places. Returns what is wrong with them, or NULL. */
static const char *settle_authority(pd_http_exchange *exchange, const char *pseudo_header)
{
    const char *host = NULL;
    for (const pd_http_header *header = exchange->headers; header->name; header++) {
        if (!pd_text_equal(header->name, "host"))
            continue;
        if (host)
            return "the request has two Host headers";
        host = header->value;
    }
    if (host && pseudo_header && strcasecmp(host, pseudo_header) != 0)
        return "the request's Host and :authority disagree";
    host = pseudo_header ? pseudo_header : host;
    if (host && exchange->authority && strcasecmp(host, exchange->authority) != 0)
        return "the request's Host and the URL in its first line disagree";
    if (!exchange->authority)
        exchange->authority = host ? host : "";
    return NULL;
}

/* Returns what is wrong with the head, or NULL. */
static const char *read_head(pd_http_transfer *transfer)
{
    pd_http_exchange *exchange = &transfer->exchange;
    pd_http_head *head = &transfer->head;
    const char *fault = pd_http_head_fault(head, &exchange->content_length);
    if (fault)
        return fault;
    exchange->headers = pd_http_head_take(head);
    if (pd_text_equal(head->method, "CONNECT"))
        return "CONNECT is not served here; connect to the destination itself, with no proxy";
    if (!head->target || !split_target(exchange, head->target))
        return "the request's target must be a path";
    return settle_authority(exchange, head->authority);
}

bool pd_http_transfer_start(pd_http_transfer *transfer, pd_http_connection *connection)
{
    const pd_http_server_options *options = &transfer->server->options;
    pd_http_exchange *exchange = &transfer->exchange;
    exchange->method = transfer->head.method;
    if (pd_http_head_too_large(&transfer->head)) {
        pd_http_transfer_refuse(
            transfer, connection, 431,
            pd_arena_format(&exchange->arena,
                            "a request may have %d headers, and %zu KiB of URL and headers",
                            PD_HTTP_MAX_HEADERS, PD_HTTP_MAX_HEAD_SIZE / PD_KIB));
        return false;
    }
    const char *fault = read_head(transfer);
    if (fault) {
        pd_http_transfer_refuse(transfer, connection, 400, fault);
        return false;
    }
    if (transfer->may_switch)
        exchange->upgrade = pd_http_header_value(exchange, "upgrade");
    transfer->awaits_continue = pd_http_expects_continue(exchange);
    open_body(transfer);
    options->handler(connection->user, exchange);
    if (!options->handler_continues && exchange->body && transfer->awaits_continue) {
        transfer->awaits_continue = false;
        transfer->protocol->inform(transfer->user, 100, &(pd_http_fields){0});
    }
    return true;
}

const char *pd_http_transfer_take_trailers(pd_http_transfer *transfer)
{
    pd_http_head *trailers = &transfer->request_trailers;
    if (pd_http_head_too_large(trailers))
        return "the request's trailers are too large";
    const char *fault = pd_http_head_fault(trailers, &(int64_t){0});
    if (!fault && trailers->fields.length > 0)
        transfer->exchange.trailers = pd_http_head_take(trailers);
    return fault;
}

bool pd_http_transfer_abandoned(const pd_http_transfer *transfer)
{
    return transfer->cut_off || (transfer->status == 0 && !transfer->exchange.body);
}

static pd_http_output take_piece(pd_http_transfer *transfer, pd_buffer *data)
{
    pd_stream_event event;
    while ((event = pd_stream_receive_bytes(transfer->wire, data)) == PD_STREAM_MESSAGE) {
        if (!transfer->has_body || data->length == 0) {
            pd_buffer_done(data);
            continue;
        }
        if (transfer->remaining < 0)
            return PD_HTTP_OUTPUT_DATA;
        if (data->length > (uint64_t)transfer->remaining)
            return PD_HTTP_OUTPUT_BROKEN;
        transfer->remaining -= (int64_t)data->length;
        return PD_HTTP_OUTPUT_DATA;
    }
    if (event != PD_STREAM_CLOSED)
        return PD_HTTP_OUTPUT_WAIT;
    bool whole = pd_stream_status(transfer->wire)->code == PD_OK && transfer->remaining <= 0;
    return whole ? PD_HTTP_OUTPUT_END : PD_HTTP_OUTPUT_BROKEN;
}

pd_http_output pd_http_transfer_output(pd_http_transfer *transfer)
{
    if (transfer->piece.length > 0)
        return PD_HTTP_OUTPUT_DATA;
    pd_http_output next = take_piece(transfer, &transfer->piece);
    if (next != PD_HTTP_OUTPUT_DATA)
        pd_buffer_done(&transfer->piece);
    count_unsent(transfer);
    return next;
}

void pd_http_transfer_sent(pd_http_transfer *transfer, size_t size)
{
    pd_buffer_consume(&transfer->piece, size);
    if (transfer->piece.length == 0)
        pd_buffer_done(&transfer->piece);
    pd_list_remove(&transfer->sending);
    count_unsent(transfer);
}
