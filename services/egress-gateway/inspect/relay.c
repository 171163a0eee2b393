/* Moves a request's body out and its response back, each as far as the other side has room. */
#include <string.h>

#include "common/base/text.h"
#include "services/egress-gateway/inspect/passage.h"
#include "services/egress-gateway/inspect/request.h"

/* How long a server has to close a WebSocket after the guest has. */
enum { LINGER_MS = 5000 };

/* Returns what `from` said last. `count` may be NULL. */
static pd_stream_event move(pd_stream *from, pd_stream *to, uint64_t *count)
{
    while (pd_stream_may_relay(from, to)) {
        pd_buffer piece = {0};
        pd_stream_event event = pd_stream_receive_bytes(from, &piece);
        if (event != PD_STREAM_MESSAGE)
            return event;
        if (count)
            *count += piece.length;
        pd_stream_send_bytes(to, &piece);
    }
    return PD_STREAM_WAIT;
}

static void stop_lingering(void *user)
{
    request_abandon(user);
}

static void end_upload(request *r)
{
    pd_http_exchange *exchange = r->exchange;
    r->uploaded = true;
    r->sent_bytes += size_of_fields(exchange->trailers);
    const pd_http_header *field =
        passing_trailers(exchange->trailers, r->out.headers, &exchange->arena);
    for (; field->name; field++)
        pd_http_call_add_trailer(r->call, field->name, field->value);
    pd_stream_end(r->call->body);
    if (r->status == 101)
        request_set_timer(r, stop_lingering, LINGER_MS);
}

static int upload(request *r, pd_error *err)
{
    if (!r->source)
        return hold_take_body(r->held, err);
    pd_stream *guest = r->source;
    if (r->uploaded || (r->call && pd_stream_status(r->call->body)))
        return 0;
    if (r->to_loan && move(guest, r->to_loan, &r->sent_bytes) == PD_STREAM_END)
        pd_stream_end(r->to_loan);
    if (!r->call)
        return 0;
    pd_stream *source = r->out.body && r->status != 101 ? r->out.body : guest;
    pd_stream_event event = move(source, r->call->body, source == guest ? &r->sent_bytes : NULL);
    if (event == PD_STREAM_CLOSED && source != guest && pd_stream_status(source)->code != PD_OK)
        return pd_fail(err, PD_INVALID_ARGUMENT, "%s", pd_stream_status(source)->message);
    if (event != PD_STREAM_WAIT)
        end_upload(r);
    return 0;
}

/* The fields as the guest may see them. */
static pd_http_header *receive_fields(request *r, const pd_http_header *fields)
{
    r->received_bytes += size_of_fields(fields);
    pd_http_header *passing = passing_fields(fields, &r->exchange->arena);
    if (!r->borrowed)
        return passing;
    pd_http_header *scrubbed = loan_scrub_fields(r->borrowed, passing);
    /* A name that held a secret may no longer be a name. */
    for (pd_http_header *field = scrubbed; field->name; field++)
        if (!pd_http_is_name(field->name))
            field->name = "x-scrubbed";
    return scrubbed;
}

void relay_interim(void *user, int status, const pd_http_header *headers)
{
    request *r = user;
    pd_http_inform(r->exchange, status, receive_fields(r, headers));
}

static bool has_body(const request *r)
{
    int status = r->call->status;
    return status == 101 || (status != 204 && status != 304 && r->call->content_length != 0 &&
                             !pd_text_equal(r->exchange->method, "HEAD"));
}

static int pass_head_on(request *r, pd_error *err)
{
    pd_http_exchange *exchange = r->exchange;
    int status = r->call->status;
    int64_t length = r->call->content_length;
    pd_http_header *headers = receive_fields(r, r->call->headers);
    if (r->borrowed && has_body(r) &&
        loan_scrub_body(r->borrowed, status, &headers, &length, &r->scrubber, err) < 0)
        return pd_fail(err, PD_UNAVAILABLE, "%s", err->message);
    for (; headers->name; headers++)
        pd_http_add_header(exchange, headers->name, headers->value);
    r->status = status;
    if (status != 101) {
        pd_http_respond(exchange, status, length);
        return 0;
    }
    pd_http_switch(exchange, r->onward.upgrade);
    pd_stream_watch(r->source = exchange->body, relay, r);
    r->uploaded = false;
    return 0;
}

static int scrub(request *r, pd_error *err)
{
    pd_autobuffer pd_buffer clean = {0};
    if (body_scrubber_run(r->scrubber, &r->unscrubbed, r->downloaded, &clean, err) < 0)
        return pd_fail(err, PD_UNAVAILABLE, "%s", err->message);
    if (clean.length > 0)
        pd_stream_send_bytes(r->exchange->body, &clean);
    return 0;
}

static int pass_piece_on(request *r, pd_buffer *piece, pd_error *err)
{
    r->received_bytes += piece->length;
    if (piece->length == 0)
        return 0;
    if (!r->scrubber) {
        pd_stream_send_bytes(r->exchange->body, piece);
        return 0;
    }
    if (r->unscrubbed.length > 0) {
        pd_buffer_append(&r->unscrubbed, piece->data, piece->length);
    } else {
        pd_buffer_done(&r->unscrubbed);
        r->unscrubbed = pd_buffer_take(piece);
    }
    return scrub(r, err);
}

/* A little input can take long to decompress and yet give no output, so nothing holds it back.
 * Such a body lets the rest of the loop have its turn. */
static int scrub_more(request *r, bool *waiting, pd_error *err)
{
    size_t backlog = pd_stream_backlog(r->exchange->body);
    if (scrub(r, err) < 0)
        return -1;
    *waiting = r->status != 101 && pd_stream_backlog(r->exchange->body) == backlog &&
               body_scrubber_has_more(r->scrubber, &r->unscrubbed);
    if (*waiting)
        request_set_timer(r, relay, 1);
    return 0;
}

/* Takes one step of the response's body, or sets `waiting`. */
static int download_some(request *r, bool *waiting, pd_error *err)
{
    if (r->scrubber && body_scrubber_has_more(r->scrubber, &r->unscrubbed))
        return scrub_more(r, waiting, err);
    pd_autobuffer pd_buffer piece = {0};
    pd_stream_event event = pd_stream_receive_bytes(r->call->body, &piece);
    if (event == PD_STREAM_MESSAGE)
        return pass_piece_on(r, &piece, err);
    *waiting = event != PD_STREAM_CLOSED;
    if (*waiting)
        return 0;
    if (pd_stream_status(r->call->body)->code != PD_OK)
        return pd_fail_with(err, pd_stream_status(r->call->body));
    r->downloaded = true;
    return r->scrubber ? scrub(r, err) : 0;
}

static bool is_complete(const request *r)
{
    return r->downloaded && !(r->scrubber && body_scrubber_has_more(r->scrubber, &r->unscrubbed));
}

/* A call that never had a connection failed with the last dial. */
static int fail_unanswered(request *r, pd_error *err)
{
    const upstream *server = r->connection->server;
    if (!r->address) {
        r->address = server->failed_address;
        if (server->refusing_rule)
            r->rule = pd_arena_strdup(&r->exchange->arena, server->refusing_rule);
    }
    return pd_fail_with(err, pd_stream_status(r->call->body));
}

static int download(request *r, pd_error *err)
{
    if (!r->call)
        return 0;
    if (r->call->status == 0)
        return pd_stream_status(r->call->body) ? fail_unanswered(r, err) : 0;
    if (r->status == 0 && pass_head_on(r, err) < 0)
        return -1;
    for (bool waiting = false;
         !waiting && !is_complete(r) && pd_stream_writable(r->exchange->body);)
        if (download_some(r, &waiting, err) < 0)
            return -1;
    return 0;
}

static void finish(request *r)
{
    if (r->call->trailers)
        for (const pd_http_header *field = receive_fields(r, r->call->trailers); field->name;
             field++)
            pd_http_add_trailer(r->exchange, field->name, field->value);
    request_end(r, NULL, 0);
}

/* The last frames of a WebSocket, which say why it closes, still go to the server. */
static void handle_departure(request *r)
{
    if (r->status != 101 || pd_stream_status(r->call->body))
        request_abandon(r);
    else
        upload(r, NULL);
}

void relay(void *user)
{
    request *r = user;
    pd_error err;
    if (pd_stream_status(r->exchange->body))
        handle_departure(r);
    else if (upload(r, &err) < 0 || download(r, &err) < 0)
        request_end(r, &err, 502);
    else if (is_complete(r))
        finish(r);
    else if (r->held && r->uploaded && r->status)
        hold_report(r->held, true, r->status, NULL);
}
