#include "common/http/exchange.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "common/base/text.h"
#include "common/http/transfer.h"

static pd_http_transfer *transfer_of(pd_http_exchange *exchange)
{
    return PD_CONTAINER(exchange, pd_http_transfer, exchange);
}

const char *pd_http_header_value(const pd_http_exchange *exchange, const char *name)
{
    return pd_http_find(exchange->headers, name);
}

const char *pd_http_bearer_token(const pd_http_exchange *exchange)
{
    static const char scheme[] = "Bearer ";
    const char *value = pd_http_header_value(exchange, "authorization");
    if (!value || strncasecmp(value, scheme, strlen(scheme)) != 0)
        return NULL;
    value += strlen(scheme);
    return value + strspn(value, " ");
}

bool pd_http_has_type(const pd_http_exchange *exchange, const char *type)
{
    const char *value = pd_http_header_value(exchange, "content-type");
    size_t length = strlen(type);
    return value && strcspn(value, "; \t") == length && strncasecmp(value, type, length) == 0;
}

static void add_field(pd_arena *arena, pd_http_fields *fields, const char *name, const char *value)
{
    pd_assert(pd_http_is_name(name));
    char *text = pd_arena_strdup(arena, value);
    char *end = text;
    for (char *at = text; *at; at++) {
        if ((unsigned char)*at <= ' ' || *at == 0x7f)
            *at = ' ';
        else
            end = at + 1;
    }
    /* HTTP/2 forbids blanks at either end. */
    *end = '\0';
    pd_http_header field = {pd_arena_strdup(arena, name), text + strspn(text, " ")};
    pd_buffer_append(fields, &field, sizeof field);
}

void pd_http_add_header(pd_http_exchange *exchange, const char *name, const char *value)
{
    pd_assert(transfer_of(exchange)->status == 0);
    transfer_of(exchange)->dated |= pd_text_equal(name, "date");
    add_field(&exchange->arena, &transfer_of(exchange)->headers, name, value);
}

void pd_http_add_trailer(pd_http_exchange *exchange, const char *name, const char *value)
{
    add_field(&exchange->arena, &transfer_of(exchange)->trailers, name, value);
}

bool pd_http_expects_continue(const pd_http_exchange *exchange)
{
    return exchange->has_body && pd_http_lists(exchange->headers, "expect", "100-continue");
}

void pd_http_inform(pd_http_exchange *exchange, int status, const pd_http_header *fields)
{
    pd_http_transfer *transfer = transfer_of(exchange);
    pd_assert(transfer->status == 0 && status >= 100 && status <= 199 && status != 101);
    if (!transfer->wire || transfer->cut_off || (status == 100 && !transfer->awaits_continue))
        return;
    transfer->awaits_continue &= status != 100;
    pd_autobuffer pd_http_fields copies = {0};
    for (; fields && fields->name; fields++)
        add_field(&exchange->arena, &copies, fields->name, fields->value);
    transfer->protocol->inform(transfer->user, status, &copies);
    pd_http_transfer_wake(transfer);
}

void pd_http_switch(pd_http_exchange *exchange, const char *protocol)
{
    pd_http_transfer *transfer = transfer_of(exchange);
    pd_assert(exchange->upgrade);
    pd_http_add_header(exchange, "connection", "Upgrade");
    pd_http_add_header(exchange, "upgrade", protocol);
    transfer->status = 101;
    transfer->has_body = true;
    transfer->remaining = -1;
    /* The request's body has ended, and a stream ends only once. */
    if (!transfer->wire || transfer->cut_off)
        return;
    pd_stream_close(transfer->wire, NULL);
    pd_stream_close(exchange->body, NULL);
    pd_stream_pair(transfer->server->loop, &transfer->wire, &exchange->body);
    pd_http_transfer_wake(transfer);
}

static void add_date(pd_http_exchange *exchange)
{
    struct tm parts;
    char date[40];
    gmtime_r(&(time_t){time(NULL)}, &parts);
    (void)strftime(date, sizeof date, "%a, %d %b %Y %H:%M:%S GMT", &parts);
    pd_http_add_header(exchange, "date", date);
}

void pd_http_respond(pd_http_exchange *exchange, int status, int64_t length)
{
    pd_http_transfer *transfer = transfer_of(exchange);
    pd_assert(status >= 200 && status <= 999);
    bool empty_by_status = status == 204 || status == 304;
    if (!transfer->dated)
        add_date(exchange);
    if (length >= 0 && !empty_by_status)
        pd_http_add_header(exchange, "content-length",
                           pd_arena_format(&exchange->arena, "%" PRId64, length));
    transfer->status = status;
    transfer->has_body = !empty_by_status && !pd_text_equal(exchange->method, "HEAD");
    transfer->remaining = transfer->has_body ? length : 0;
    pd_http_transfer_wake(transfer);
}

void pd_http_finish(pd_http_exchange *exchange)
{
    pd_http_transfer_close(transfer_of(exchange), NULL);
}

void pd_http_abort(pd_http_exchange *exchange)
{
    pd_http_transfer_close(transfer_of(exchange), &(pd_error){.code = PD_ABORTED});
}

void pd_http_cut(pd_http_exchange *exchange)
{
    pd_http_transfer_cut_off(transfer_of(exchange), "the exchange was cut off");
    pd_http_abort(exchange);
}

void pd_http_reply(pd_http_exchange *exchange, int status, const char *content_type,
                   const void *data, size_t length)
{
    pd_buffer body = {0};
    pd_buffer_append(&body, data, length);
    if (content_type)
        pd_http_add_header(exchange, "content-type", content_type);
    pd_http_respond(exchange, status, (int64_t)length);
    if (length > 0)
        pd_stream_send_bytes(exchange->body, &body);
    pd_http_finish(exchange);
}

static void give_up_gathering(void *user)
{
    pd_http_transfer_cut_off(user, "the client took too long to send its request");
}

int pd_http_gathering(pd_http_exchange *exchange, size_t size, pd_error *err)
{
    pd_http_transfer *transfer = transfer_of(exchange);
    pd_http_server *server = transfer->server;
    if (!transfer->gather_timer) {
        transfer->gather_timer = pd_timer_new(server->loop, give_up_gathering, transfer);
        pd_timer_start(transfer->gather_timer, server->options.gather_timeout_ms);
    }
    server->gathered = server->gathered - transfer->gathered + size;
    transfer->gathered = size;
    if (size > PD_HTTP_SMALL_BODY && server->gathered > server->options.max_gathered)
        return pd_fail(err, PD_UNAVAILABLE,
                       "the server is receiving too many large requests at once; try again");
    return 0;
}

void pd_http_gathered(pd_http_exchange *exchange)
{
    pd_http_transfer *transfer = transfer_of(exchange);
    pd_timer_free(pd_take(transfer->gather_timer));
    transfer->server->gathered -= transfer->gathered;
    transfer->gathered = 0;
}

int pd_http_collect(pd_http_exchange *exchange, size_t limit, pd_buffer *body, bool *complete,
                    pd_error *err)
{
    *complete = false;
    if (pd_stream_status(exchange->body))
        return pd_fail_with(err, pd_stream_status(exchange->body));
    pd_autobuffer pd_buffer piece = {0};
    pd_stream_event event;
    while ((event = pd_stream_receive_bytes(exchange->body, &piece)) == PD_STREAM_MESSAGE)
        pd_buffer_append(body, piece.data, piece.length);

    if (body->length > limit || (uint64_t)PD_MAX(exchange->content_length, 0) > limit)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED,
                       "the request's body is larger than the limit of %zu bytes", limit);
    if (event != PD_STREAM_END)
        return pd_http_gathering(exchange, body->length, err);
    pd_http_gathered(exchange);
    *complete = true;
    return 0;
}
