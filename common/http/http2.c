/* HTTP/2. A stream's window reopens only as its handler reads, and the connection's window reopens
 * at once, so that a stalled stream holds up no other. */
#include <nghttp2/nghttp2.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/http/transfer.h"

enum {
    STREAM_WINDOW = 512 * 1024,
    CONNECTION_WINDOW = 16 * 1024 * 1024,
    /* A client that makes this many frames pile up for it is not heard until it reads. */
    MAX_QUEUED_FRAMES = 4 * PD_HTTP_MAX_STREAMS,
    RESET_BURST = 4 * PD_HTTP_MAX_STREAMS,
    RESETS_PER_SECOND = 500,
    UPLOAD_GRACE_MS = 2000,
};

struct http2 {
    pd_http_connection *connection;
    nghttp2_session *session;
    pd_list streams;
    size_t handled_count;
};

struct stream {
    pd_list link;
    struct http2 *http;
    int32_t id;
    pd_http_transfer *transfer;
    pd_timer *grace; /* runs while a request outlasts its response */
    bool handled;    /* a handler owns it */
    bool request_done;
    bool head_sent;
    bool reset;
};

static void set_handled(struct stream *stream, bool handled)
{
    struct http2 *http = stream->http;
    if (stream->handled == handled)
        return;
    stream->handled = handled;
    http->handled_count += handled ? 1 : (size_t)-1;
    pd_http_connection_enter(http->connection, http->handled_count ? PD_HTTP_BUSY : PD_HTTP_IDLE);
}

static void stream_free(struct stream *stream)
{
    set_handled(stream, false);
    pd_http_transfer_release(stream->transfer);
    pd_timer_free(stream->grace);
    pd_list_remove(&stream->link);
    free(stream);
}

static void reset(struct stream *stream, uint32_t code)
{
    if (!stream->reset)
        nghttp2_submit_rst_stream(stream->http->session, NGHTTP2_FLAG_NONE, stream->id, code);
    stream->reset = true;
}

static nghttp2_nv pair_of(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value)};
}

/* The fields, after `spare` places for the caller to fill. The caller frees the result. */
static nghttp2_nv *pairs_of(const pd_http_fields *fields, size_t spare)
{
    const pd_http_header *items = pd_http_fields_items(fields);
    nghttp2_nv *pairs = pd_alloc_array(spare + pd_http_fields_count(fields), sizeof *pairs);
    for (size_t i = 0; i < pd_http_fields_count(fields); i++)
        pairs[spare + i] = pair_of(items[i].name, items[i].value);
    return pairs;
}

static uint32_t end_body(struct stream *stream)
{
    const pd_http_fields *trailers = &stream->transfer->trailers;
    if (trailers->length == 0)
        return NGHTTP2_DATA_FLAG_EOF;
    pd_autofree nghttp2_nv *pairs = pairs_of(trailers, 0);
    nghttp2_submit_trailer(stream->http->session, stream->id, pairs,
                           pd_http_fields_count(trailers));
    return NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
}

static ssize_t provide_data(nghttp2_session *session, int32_t id, uint8_t *out, size_t room,
                            uint32_t *flags, nghttp2_data_source *source, void *user)
{
    (void)session;
    (void)id;
    (void)user;
    struct stream *stream = source->ptr;
    pd_http_output next = pd_http_transfer_output(stream->transfer);
    if (next == PD_HTTP_OUTPUT_WAIT)
        return NGHTTP2_ERR_DEFERRED;
    if (next == PD_HTTP_OUTPUT_BROKEN)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    if (next == PD_HTTP_OUTPUT_END) {
        *flags |= end_body(stream);
        return 0;
    }
    const pd_buffer *piece = &stream->transfer->piece;
    size_t size = PD_MIN(room, piece->length);
    memcpy(out, piece->data, size);
    pd_http_transfer_sent(stream->transfer, size);
    return (ssize_t)size;
}

static bool is_only_a_head(const pd_http_transfer *transfer)
{
    const pd_error *status = pd_stream_status(transfer->wire);
    return status && status->code == PD_OK && !pd_stream_peek(transfer->wire) &&
           transfer->remaining <= 0 && transfer->trailers.length == 0;
}

static void send_head(struct stream *stream)
{
    const pd_http_transfer *transfer = stream->transfer;
    char status[4];
    pd_text_format(status, sizeof status, "%d", transfer->status);
    pd_autofree nghttp2_nv *pairs = pairs_of(&transfer->headers, 1);
    pairs[0] = pair_of(":status", status);
    nghttp2_data_provider body = {.source.ptr = stream, .read_callback = provide_data};
    nghttp2_submit_response(stream->http->session, stream->id, pairs,
                            1 + pd_http_fields_count(&transfer->headers),
                            is_only_a_head(transfer) ? NULL : &body);
    stream->head_sent = true;
}

static void pass_request_on(struct stream *stream)
{
    pd_http_transfer *transfer = stream->transfer;
    if (transfer->received.length > 0 && pd_stream_writable(transfer->wire)) {
        nghttp2_session_consume_stream(stream->http->session, stream->id,
                                       transfer->received.length);
        pd_stream_send_bytes(transfer->wire, &transfer->received);
    }
    if (stream->request_done && transfer->received.length == 0)
        pd_stream_end(transfer->wire);
}

static void wake(void *user)
{
    struct stream *stream = user;
    pass_request_on(stream);
    set_handled(stream, stream->transfer->exchange.body != NULL);
    if (pd_http_transfer_abandoned(stream->transfer))
        reset(stream, NGHTTP2_INTERNAL_ERROR);
    else if (stream->head_sent)
        nghttp2_session_resume_data(stream->http->session, stream->id);
    else if (stream->transfer->status != 0)
        send_head(stream);
    pd_task_schedule(&stream->http->connection->step);
}

static bool is_request_head(const nghttp2_frame *frame)
{
    return frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST;
}

static bool ends_stream(const nghttp2_frame *frame)
{
    return (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) &&
           (frame->hd.flags & NGHTTP2_FLAG_END_STREAM);
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *user)
{
    struct http2 *http = user;
    if (!is_request_head(frame))
        return 0;
    struct stream *stream = pd_new(struct stream);
    *stream = (struct stream){.http = http, .id = frame->hd.stream_id};
    stream->transfer = pd_http_transfer_new(http->connection, wake, stream);
    pd_list_append(&http->streams, &stream->link);
    nghttp2_session_set_stream_user_data(session, stream->id, stream);
    return 0;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
                     void *user)
{
    (void)flags;
    (void)user;
    struct stream *stream = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (stream && is_request_head(frame))
        pd_http_transfer_add(stream->transfer, name, name_length, value, value_length);
    return 0;
}

static void start_request(struct stream *stream)
{
    pd_http_transfer *transfer = stream->transfer;
    set_handled(stream, true);
    pd_http_transfer_start(transfer);
    if (transfer->exchange.body && pd_http_transfer_expects_continue(transfer)) {
        nghttp2_nv status = pair_of(":status", "100");
        nghttp2_submit_headers(stream->http->session, NGHTTP2_FLAG_NONE, stream->id, NULL, &status,
                               1, NULL);
    }
}

static int on_frame_received(nghttp2_session *session, const nghttp2_frame *frame, void *user)
{
    (void)user;
    struct stream *stream = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (!stream)
        return 0;
    if (is_request_head(frame))
        start_request(stream);
    stream->request_done |= ends_stream(frame);
    if (stream->transfer->wire)
        pass_request_on(stream);
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *data,
                   size_t length, void *user)
{
    (void)flags;
    (void)user;
    struct stream *stream = nghttp2_session_get_stream_user_data(session, id);
    nghttp2_session_consume_connection(session, length);
    if (stream)
        pd_buffer_append(&stream->transfer->received, data, length);
    return 0;
}

static void stop_upload(void *user)
{
    struct stream *stream = user;
    reset(stream, NGHTTP2_NO_ERROR);
    pd_task_schedule(&stream->http->connection->step);
}

/* After an early response the client is told to stop sending, but not at once: curl 7.88 throws
 * away a response that arrives together with a reset, even one that says "no error". */
static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *user)
{
    (void)user;
    struct stream *stream = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (stream && ends_stream(frame) && !stream->request_done) {
        stream->grace = pd_timer_new(stream->http->connection->server->loop, stop_upload, stream);
        pd_timer_start(stream->grace, UPLOAD_GRACE_MS);
    }
    return 0;
}

static int on_stream_closed(nghttp2_session *session, int32_t id, uint32_t code, void *user)
{
    (void)code;
    (void)user;
    struct stream *stream = nghttp2_session_get_stream_user_data(session, id);
    nghttp2_session_set_stream_user_data(session, id, NULL);
    if (stream)
        stream_free(stream);
    return 0;
}

static bool read_frames(struct http2 *http)
{
    pd_buffer *input = &http->connection->socket->input;
    if (input->length == 0 ||
        nghttp2_session_get_outbound_queue_size(http->session) > MAX_QUEUED_FRAMES)
        return true;
    ssize_t size = nghttp2_session_mem_recv(http->session, input->data, input->length);
    pd_buffer_consume(input, input->length);
    return size >= 0;
}

static bool write_frames(struct http2 *http)
{
    pd_socket *socket = http->connection->socket;
    while (pd_socket_has_room(socket)) {
        const uint8_t *data;
        ssize_t size = nghttp2_session_mem_send(http->session, &data);
        if (size <= 0)
            return size == 0;
        pd_buffer_append(&socket->output, data, (size_t)size);
    }
    return true;
}

static void advance(void *state)
{
    struct http2 *http = state;
    pd_socket *socket = http->connection->socket;
    bool sound = read_frames(http) && write_frames(http);
    if (!sound ||
        !(nghttp2_session_want_read(http->session) || nghttp2_session_want_write(http->session)))
        pd_http_connection_enter(http->connection, PD_HTTP_CLOSING);
    else if (socket->input.length > 0 && pd_socket_has_room(socket))
        pd_task_schedule(&http->connection->step);
}

static nghttp2_session *session_new(struct http2 *http)
{
    nghttp2_session_callbacks *callbacks;
    pd_assert(nghttp2_session_callbacks_new(&callbacks) == 0);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame_received);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);

    nghttp2_option *options;
    pd_assert(nghttp2_option_new(&options) == 0);
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    /* Such blanks are trimmed instead, so that "Bearer " gets a refusal that explains itself. */
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);
    nghttp2_option_set_stream_reset_rate_limit(options, RESET_BURST, RESETS_PER_SECOND);

    nghttp2_session *session;
    pd_assert(nghttp2_session_server_new2(&session, callbacks, http, options) == 0);
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    return session;
}

static void *start(pd_http_connection *connection)
{
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, PD_HTTP_MAX_STREAMS},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, PD_HTTP_MAX_HEAD_SIZE},
    };
    struct http2 *http = pd_new(struct http2);
    http->connection = connection;
    http->session = session_new(http);
    pd_list_init(&http->streams);
    nghttp2_submit_settings(http->session, NGHTTP2_FLAG_NONE, settings, PD_COUNT(settings));
    nghttp2_session_set_local_window_size(http->session, NGHTTP2_FLAG_NONE, 0, CONNECTION_WINDOW);
    pd_http_connection_enter(connection, PD_HTTP_IDLE);
    return http;
}

static void stop(void *state)
{
    struct http2 *http = state;
    /* After an error the session may not be used again. */
    if (http->connection->phase != PD_HTTP_CLOSING &&
        nghttp2_session_terminate_session(http->session, NGHTTP2_NO_ERROR) == 0)
        write_frames(http);
    nghttp2_session_del(http->session);
    for (pd_list *node; (node = pd_list_shift(&http->streams));)
        stream_free(PD_CONTAINER(node, struct stream, link));
    free(http);
}

const pd_http_protocol pd_http2_protocol = {start, advance, stop};
