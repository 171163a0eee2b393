#include "common/http/trip.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"

enum {
    MAX_TRIES = 4,
    /* What an interim response counts against the head's size besides its fields. */
    INTERIM_COST = 256,
};

pd_http_trip *pd_http_trip_new(pd_loop *loop, const pd_http_request *request)
{
    pd_http_trip *trip = pd_new(pd_http_trip);
    trip->request = request;
    trip->needs_http1 = request->upgrade != NULL;
    trip->call.content_length = -1;
    trip->head = trip->trailers =
        (pd_http_head){&trip->arena, PD_HTTP_MAX_RESPONSE_HEAD_SIZE, PD_HTTP_MAX_RESPONSE_HEADERS};
    pd_list_init(&trip->link);
    pd_stream_pair(loop, &trip->wire, &trip->call.body);
    return trip;
}

void pd_http_trip_free(pd_http_trip *trip)
{
    pd_list_remove(&trip->link);
    pd_stream_cancel(trip->wire);
    pd_stream_cancel(trip->call.body);
    pd_buffer_done(&trip->piece);
    pd_buffer_done(&trip->replay);
    pd_buffer_done(&trip->request_trailers);
    pd_buffer_done(&trip->received);
    pd_http_head_done(&trip->head);
    pd_http_head_done(&trip->trailers);
    pd_arena_done(&trip->arena);
    free(trip);
}

static bool is_one_word(const char *text)
{
    for (; *text; text++)
        if ((unsigned char)*text <= ' ' || *text == 0x7f)
            return false;
    return true;
}

static bool is_sendable(const char *name, const char *value)
{
    return pd_http_is_name(name) && !pd_http_is_hop_by_hop(name) && !strpbrk(value, "\r\n");
}

/* The text may hold secrets, so none of it is repeated. */
int pd_http_trip_check(const pd_http_trip *trip, pd_error *err)
{
    const pd_http_request *request = trip->request;
    if (!pd_http_is_token(request->method) || !is_one_word(request->authority) ||
        *request->target != '/' || !is_one_word(request->target))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "the request's method or URL holds a character that it may not");
    for (const pd_http_header *header = request->headers; header->name; header++)
        if (!is_sendable(header->name, header->value))
            return pd_fail(err, PD_INVALID_ARGUMENT,
                           "a header of the request has a forbidden name, or a line break");
    return 0;
}

void pd_http_call_add_trailer(pd_http_call *call, const char *name, const char *value)
{
    pd_http_trip *trip = PD_CONTAINER(call, pd_http_trip, call);
    pd_assert(is_sendable(name, value));
    pd_http_header field = {pd_arena_strdup(&trip->arena, name),
                            pd_arena_strdup(&trip->arena, value)};
    pd_buffer_append(&trip->request_trailers, &field, sizeof field);
}

bool pd_http_trip_usually_has_body(const pd_http_trip *trip)
{
    return pd_text_listed(trip->request->method, (const char *[]){"POST", "PUT", "PATCH", NULL});
}

int64_t pd_http_trip_length(const pd_http_trip *trip)
{
    const pd_http_request *request = trip->request;
    if (request->has_body)
        return request->content_length;
    return request->content_length == 0 || pd_http_trip_usually_has_body(trip) ? 0 : -1;
}

pd_http_upload pd_http_trip_upload(pd_http_trip *trip, pd_error *err)
{
    int64_t length = trip->call.status == 101 ? -1 : trip->request->content_length;
    pd_stream_event event = PD_STREAM_MESSAGE;
    while (trip->piece.length == 0 && event == PD_STREAM_MESSAGE) {
        event = pd_stream_receive_bytes(trip->wire, &trip->piece);
        trip->taken += trip->piece.length;
    }
    bool ended = event == PD_STREAM_END;
    if (length >= 0 && (ended ? trip->taken != (uint64_t)length : trip->taken > (uint64_t)length)) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "",
                     "the request's body does not have the %" PRId64 " bytes that it announced",
                     length);
        return PD_HTTP_UPLOAD_BROKEN;
    }
    if (event == PD_STREAM_MESSAGE)
        return PD_HTTP_UPLOAD_DATA;
    return ended ? PD_HTTP_UPLOAD_END : PD_HTTP_UPLOAD_WAIT;
}

void pd_http_trip_answered(pd_http_trip *trip)
{
    trip->unrepeatable = true;
    pd_buffer_done(&trip->replay);
}

void pd_http_trip_sent(pd_http_trip *trip, size_t size)
{
    trip->unrepeatable |= trip->replay.length + size > PD_HTTP_MAX_REPLAY;
    if (trip->unrepeatable)
        pd_buffer_done(&trip->replay);
    else
        pd_buffer_append(&trip->replay, trip->piece.data, size);
    pd_buffer_consume(&trip->piece, size);
    if (trip->piece.length == 0)
        pd_buffer_done(&trip->piece);
}

int pd_http_trip_fail_malformed(const char *fault, pd_error *err)
{
    return pd_fail(err, PD_UNAVAILABLE, "the server's response is malformed: %s", fault);
}

static int check_fields(const pd_http_head *head, int64_t *content_length, pd_error *err)
{
    if (pd_http_head_too_large(head))
        return pd_fail(err, PD_UNAVAILABLE,
                       "the server's response has more than %d headers, or %zu KiB of them",
                       PD_HTTP_MAX_RESPONSE_HEADERS, PD_HTTP_MAX_RESPONSE_HEAD_SIZE / PD_KIB);
    const char *fault = pd_http_head_fault(head, content_length);
    if (!fault && pd_http_head_has_unknown_coding(head))
        fault = "its Transfer-Encoding is not chunked";
    return fault ? pd_http_trip_fail_malformed(fault, err) : 0;
}

int pd_http_trip_take_head(pd_http_trip *trip, int status, pd_error *err)
{
    const pd_http_request *request = trip->request;
    int64_t content_length;
    if (check_fields(&trip->head, &content_length, err) < 0)
        return -1;
    const pd_http_header *headers = pd_http_head_take(&trip->head);
    if (status < 100 || status > 999)
        return pd_http_trip_fail_malformed("its status is out of range", err);
    if (status == 101 && !(request->upgrade && pd_http_lists(headers, "upgrade", request->upgrade)))
        return pd_http_trip_fail_malformed("it switches to a protocol that was not offered", err);
    if (status < 200 && status != 101) {
        trip->head.size += INTERIM_COST;
        if (request->informed)
            request->informed(request->user, status, headers);
        return 0;
    }
    trip->call.status = status;
    trip->call.headers = headers;
    trip->call.content_length = content_length;
    pd_stream_send_bytes(trip->wire, &(pd_buffer){0});
    return 0;
}

int pd_http_trip_take_trailers(pd_http_trip *trip, pd_error *err)
{
    if (check_fields(&trip->trailers, &(int64_t){0}, err) < 0)
        return -1;
    if (trip->trailers.fields.length > 0)
        trip->call.trailers = pd_http_head_take(&trip->trailers);
    return 0;
}

void pd_http_trip_deliver(pd_http_trip *trip)
{
    if (trip->received.length > 0)
        pd_stream_send_bytes(trip->wire, &trip->received);
}

bool pd_http_trip_rewind(pd_http_trip *trip, bool unseen)
{
    static const char *const idempotent[] = {"GET", "HEAD", "OPTIONS", "PUT", "DELETE", NULL};
    bool harmless =
        unseen || (trip->on_used_line && pd_text_listed(trip->request->method, idempotent));
    if (!harmless || trip->request->once || trip->unrepeatable || trip->tries >= MAX_TRIES)
        return false;
    pd_buffer_append(&trip->replay, trip->piece.data, trip->piece.length);
    pd_buffer_done(&trip->piece);
    trip->piece = pd_buffer_take(&trip->replay);
    return true;
}

void pd_http_trip_end(pd_http_trip *trip, const pd_error *status)
{
    pd_http_trip_deliver(trip);
    pd_list_remove(&trip->link);
    pd_stream_close(pd_take(trip->wire), status);
    pd_buffer_done(&trip->piece);
    pd_buffer_done(&trip->replay);
}
