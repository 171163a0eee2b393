/* HTTP/2. A stream's window reopens only as its handler reads, and the connection's window reopens
 * at once, so that a stalled stream holds up no other. */
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/http/syntax2.h"
#include "common/http/transfer.h"

enum {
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
    bool said_goodbye;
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

static ssize_t provide_data(nghttp2_session *session, int32_t id, uint8_t *out, size_t room,
                            uint32_t *flags, nghttp2_data_source *source, void *user)
{
    (void)user;
    struct stream *stream = source->ptr;
    pd_http_output next = pd_http_transfer_output(stream->transfer);
    if (next == PD_HTTP_OUTPUT_WAIT)
        return NGHTTP2_ERR_DEFERRED;
    if (next == PD_HTTP_OUTPUT_BROKEN)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    if (next == PD_HTTP_OUTPUT_END) {
        *flags |= pd_http2_end_body(session, id, &stream->transfer->trailers);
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

/* The caller frees the result, which has one pair more than there are fields. */
static nghttp2_nv *head_of(char text[4], int status, const pd_http_fields *fields)
{
    pd_text_format(text, 4, "%d", status);
    nghttp2_nv *pairs = pd_http2_pairs(fields, 1);
    pairs[0] = pd_http2_pair(":status", text);
    return pairs;
}

static void inform(void *user, int status, const pd_http_fields *fields)
{
    const struct stream *stream = user;
    char text[4];
    pd_autofree nghttp2_nv *pairs = head_of(text, status, fields);
    nghttp2_submit_headers(stream->http->session, NGHTTP2_FLAG_NONE, stream->id, NULL, pairs,
                           1 + pd_http_fields_count(fields), NULL);
}

static void send_head(struct stream *stream)
{
    const pd_http_transfer *transfer = stream->transfer;
    char text[4];
    pd_autofree nghttp2_nv *pairs = head_of(text, transfer->status, &transfer->headers);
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

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *user)
{
    struct http2 *http = user;
    if (!is_request_head(frame))
        return 0;
    struct stream *stream = pd_new(struct stream);
    *stream = (struct stream){.http = http, .id = frame->hd.stream_id};
    stream->transfer = pd_http_transfer_new(http->connection, stream);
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
    if (!stream)
        return 0;
    pd_http_transfer *transfer = stream->transfer;
    pd_http_head_add(is_request_head(frame) ? &transfer->head : &transfer->request_trailers, name,
                     name_length, value, value_length);
    return 0;
}

static void end_request(struct stream *stream)
{
    const char *fault = pd_http_transfer_take_trailers(stream->transfer);
    stream->request_done = !fault;
    if (!fault)
        return;
    pd_http_connection_report(stream->http->connection, 0, fault);
    pd_http_transfer_cut_off(stream->transfer, fault);
}

static int on_frame_received(nghttp2_session *session, const nghttp2_frame *frame, void *user)
{
    const struct http2 *http = user;
    struct stream *stream = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (!stream)
        return 0;
    if (is_request_head(frame)) {
        set_handled(stream, true);
        stream->transfer->exchange.has_body = !pd_http2_ends_stream(frame);
        pd_http_transfer_start(stream->transfer, http->connection);
    }
    if (!stream->transfer->wire)
        return 0;
    if (pd_http2_ends_stream(frame))
        end_request(stream);
    pass_request_on(stream);
    return 0;
}

/* nghttp2 resets the stream or ends the connection. */
static int on_invalid_frame(nghttp2_session *session, const nghttp2_frame *frame, int error,
                            void *user)
{
    (void)session;
    const struct http2 *http = user;
    if (frame->hd.type != NGHTTP2_HEADERS)
        return 0;
    pd_autofree char *text = pd_format("malformed HTTP/2 request: %s", nghttp2_strerror(error));
    pd_http_connection_report(http->connection, 0, text);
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
    if (stream && pd_http2_ends_stream(frame) && !stream->request_done) {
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

/* A client may safely repeat the requests that were still on their way. */
static bool say_goodbye_if_draining(struct http2 *http)
{
    if (!http->connection->server->draining || http->said_goodbye)
        return true;
    http->said_goodbye = true;
    return nghttp2_submit_goaway(http->session, NGHTTP2_FLAG_NONE,
                                 nghttp2_session_get_last_proc_stream_id(http->session),
                                 NGHTTP2_NO_ERROR, NULL, 0) == 0;
}

static void advance(void *state)
{
    struct http2 *http = state;
    pd_socket *socket = http->connection->socket;
    bool sound = read_frames(http) && say_goodbye_if_draining(http) &&
                 pd_http2_write_frames(http->session, socket);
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
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, on_invalid_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);

    nghttp2_option *options = pd_http2_options();
    nghttp2_option_set_stream_reset_rate_limit(options, RESET_BURST, RESETS_PER_SECOND);

    nghttp2_session *session;
    pd_assert(nghttp2_session_server_new2(&session, callbacks, http, options) == 0);
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    return session;
}

static void *start(pd_http_connection *connection)
{
    const pd_http_server_options *options = &connection->server->options;
    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS,
         options->max_streams ? options->max_streams : PD_HTTP_MAX_STREAMS},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE,
         options->stream_window ? options->stream_window : PD_HTTP_STREAM_WINDOW},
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
        pd_http2_write_frames(http->session, http->connection->socket);
    nghttp2_session_del(http->session);
    for (pd_list *node; (node = pd_list_shift(&http->streams));)
        stream_free(PD_CONTAINER(node, struct stream, link));
    free(http);
}

const pd_http_protocol pd_http2_protocol = {start, advance, stop, NULL, wake, inform};
